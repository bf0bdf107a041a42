#include "collector/process/signal_matcher.h"

#include <algorithm>
#include <ranges>

namespace candor {
namespace {

bool is_job_control(int number) { return number == SIGCONT || is_stop_signal(number); }

}  // namespace

void SignalMatcher::hold(const ReceivedSignal& signal, Nanos time) {
  // The terminal always signals the whole foreground group.
  const bool typed = signal.origin == ReceivedSignal::Origin::keyboard;
  held_.push_back({.signal = signal, .time = time, .sentinel_got_it = typed});
}

void SignalMatcher::add_copy(int number, Helper helper, Nanos time) {
  unpaired_.push_back({number, helper, time});
}

void SignalMatcher::match(Nanos time) {
  std::deque<Copy> still_unpaired;
  for (const Copy& copy : unpaired_) {
    const bool recent = time - copy.time <= kMatchWindow;
    if (recent && !pair(copy) && still_unpaired.size() < kMaxHeld) still_unpaired.push_back(copy);
  }
  unpaired_ = std::move(still_unpaired);
}

bool SignalMatcher::pair(const Copy& copy) {
  const auto lacks_copy = [&](Held& held) {
    return held.signal.number == copy.number && !held.got_it(copy.helper);
  };
  const auto newest = std::find_if(held_.rbegin(), held_.rend(), lacks_copy);
  if (newest == held_.rend()) return false;
  newest->got_it(copy.helper) = true;
  if (is_realtime_signal(copy.number)) return true;
  // `timeout` signals its child and then the group. The kernel merges ordinary signals that are pending
  // together, and so do we.
  // Signals of job control also cancel each other, so a helper that was late has only the last of a series.
  for (Held& earlier : std::ranges::subrange(newest, held_.rend())) {
    const int number = earlier.signal.number;
    const bool may_be_hidden =
        number == copy.number || (is_job_control(number) && is_job_control(copy.number));
    if (may_be_hidden && earlier.signal.sender == newest->signal.sender) earlier.got_it(copy.helper) = true;
  }
  return true;
}

/// SIGCONT cancels a pending stop signal and the other way round, in the sentinel too. So if the opposite
/// signal has since gone to the group, passing this one on would undo it.
bool SignalMatcher::is_overtaken(const Held& signal) const {
  const int number = signal.signal.number;
  return std::ranges::any_of(held_, [&](const Held& later) {
    const bool opposite = (number == SIGCONT && is_stop_signal(later.signal.number)) ||
                          (is_stop_signal(number) && later.signal.number == SIGCONT);
    return opposite && later.sentinel_got_it;
  });
}

std::vector<MatchedSignal> SignalMatcher::take_due(Nanos time) {
  std::vector<MatchedSignal> due;
  while (!held_.empty() && (time - held_.front().time >= kMatchWindow || held_.size() > kMaxHeld)) {
    const Held oldest = held_.front();
    held_.pop_front();
    if (is_overtaken(oldest)) continue;
    Reach reach = Reach::collector;
    if (oldest.sentinel_got_it) reach = oldest.guardian_got_it ? Reach::every_process : Reach::group;
    due.push_back({oldest.signal, reach});
  }
  return due;
}

}  // namespace candor
