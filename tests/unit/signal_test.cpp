// Telling how a signal was addressed from the copies that the helpers got.
#include "collector/process/signal_matcher.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

constexpr Nanos kWindow = SignalMatcher::kMatchWindow;

ReceivedSignal sent(int number, uint32_t sender = 1) { return {.number = number, .sender = sender}; }

std::vector<Reach> reaches(SignalMatcher& matcher, Nanos time) {
  matcher.match(time);
  std::vector<Reach> all;
  for (const MatchedSignal& matched : matcher.take_due(time + kWindow)) all.push_back(matched.reach);
  return all;
}

TEST_CASE("a signal is held until its copies can have come") {
  SignalMatcher matcher;
  matcher.hold(sent(SIGTERM), 0);
  CHECK(matcher.take_due(kWindow - 1).empty());
  matcher.add_copy(SIGTERM, Helper::sentinel, kWindow - 1);
  matcher.add_copy(SIGTERM, Helper::guardian, kWindow - 1);
  CHECK(reaches(matcher, kWindow) == std::vector{Reach::every_process});
}

TEST_CASE("a copy that comes first counts only while it is recent") {
  for (const Nanos delay : {kWindow, kWindow + 1}) {
    SignalMatcher matcher;
    matcher.add_copy(SIGTERM, Helper::sentinel, 0);
    matcher.match(0);
    matcher.hold(sent(SIGTERM), delay);
    CHECK(reaches(matcher, delay) == std::vector{delay == kWindow ? Reach::group : Reach::collector});
  }
}

TEST_CASE("one copy answers for a sender's ordinary signals, but for one real-time signal") {
  for (const int number : {SIGTERM, SIGRTMIN}) {
    SignalMatcher matcher;
    for (const uint32_t sender : {2, 1, 1}) matcher.hold(sent(number, sender), 0);
    matcher.add_copy(number, Helper::sentinel, 0);
    const Reach second = number == SIGTERM ? Reach::group : Reach::collector;
    CHECK(reaches(matcher, 0) == std::vector{Reach::collector, second, Reach::group});
  }
}

TEST_CASE("a stop that the group's SIGCONT has overtaken is not passed on") {
  SignalMatcher matcher;
  matcher.hold(sent(SIGTSTP), 0);
  matcher.hold(sent(SIGCONT), 0);
  matcher.add_copy(SIGCONT, Helper::sentinel, 0);
  CHECK(reaches(matcher, 0) == std::vector{Reach::group});
}

TEST_CASE("a stop whose copies were cancelled before the helpers ran counts as sent like the next one") {
  SignalMatcher matcher;
  matcher.hold(sent(SIGTSTP), 0);
  matcher.hold(sent(SIGTTIN), 0);  // It has cancelled the SIGCONT between them, here too.
  matcher.hold(sent(SIGTTOU), 0);
  matcher.add_copy(SIGTTIN, Helper::sentinel, 0);
  matcher.add_copy(SIGTTIN, Helper::guardian, 0);
  CHECK(reaches(matcher, 0) == std::vector{Reach::every_process, Reach::every_process, Reach::collector});
}

TEST_CASE("signals have their names") {
  CHECK(signal_name(SIGHUP) == "SIGHUP");
  CHECK(signal_name(SIGSEGV) == "SIGSEGV");
  CHECK(signal_name(SIGXCPU) == "SIGXCPU");
  CHECK(signal_name(SIGSYS) == "SIGSYS");
  CHECK(signal_name(SIGSYS + 1) == "signal 32");
}

TEST_CASE("a flood of signals is passed on early, and none is lost") {
  SignalMatcher matcher;
  for (size_t i = 0; i < SignalMatcher::kMaxHeld + 5; ++i) matcher.hold(sent(SIGRTMIN), 0);
  CHECK(matcher.take_due(0).size() == 5);
  CHECK(matcher.take_due(kWindow).size() == SignalMatcher::kMaxHeld);
}

}  // namespace
}  // namespace candor::testing
