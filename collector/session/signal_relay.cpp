#include "collector/session/signal_relay.h"

#include <unistd.h>

namespace candor {
namespace {

constexpr Nanos kRelayInterval = 10 * kMillisecond;
// On a loaded machine a helper can be late with its copy.
constexpr Nanos kLongestWaitForHelpers = kSecond;

}  // namespace

bool has_reached(const MatchedSignal& matched, const ProcessStatus& process) {
  const bool in_our_group = process.group == static_cast<uint32_t>(getpgrp());
  return matched.reach == Reach::every_process || (matched.reach == Reach::group && in_our_group);
}

SignalRelay::SignalRelay(EventLoop& loop, Target& target, std::function<void()> read_input,
                         std::function<void(const MatchedSignal&)> on_delivered)
    : loop_(loop),
      target_(target),
      read_input_(std::move(read_input)),
      on_delivered_(std::move(on_delivered)) {}

void SignalRelay::hold(const ReceivedSignal& signal) {
  matcher_.hold(signal, now());
  schedule();
}

void SignalRelay::schedule() {
  if (!std::exchange(scheduled_, true)) loop_.after(kRelayInterval, [this] { deliver_due(); });
}

void SignalRelay::deliver_due() {
  // In this order: helpers that are idle now have sent every copy that they got before.
  const Nanos time = now();
  const Nanos patience = target_.helpers_are_idle() ? 0 : kLongestWaitForHelpers;
  read_input_();
  for (const MatchedSignal& matched : matcher_.take_due(time - patience)) {
    deliver(matched);
    on_delivered_(matched);
  }
  scheduled_ = false;
  if (!matcher_.empty()) schedule();
}

void SignalRelay::deliver(const MatchedSignal& matched) const {
  if (target_has_ended_) {
    for (const ProcessStatus& process : target_.tree())
      if (!has_reached(matched, process)) pass_on(matched.signal, static_cast<pid_t>(process.pid));
    return;
  }
  const std::optional<ProcessStatus> target = process_status(target_.pid());
  if (!target || has_reached(matched, *target)) return;
  // A group that the target has made takes the place of the one that it left.
  const bool to_its_group = matched.reach == Reach::group && target->group == target->pid;
  const auto pid = static_cast<pid_t>(target->pid);
  pass_on(matched.signal, to_its_group ? -pid : pid);
}

}  // namespace candor
