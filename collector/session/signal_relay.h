// Sees to it that a signal for the job reaches the target exactly once.
#pragma once

#include <functional>

#include "collector/process/signal_matcher.h"
#include "collector/process/target.h"
#include "collector/session/event_loop.h"

namespace candor {

/// Whether `process` got a signal from its sender, without our help.
bool has_reached(const MatchedSignal& matched, const ProcessStatus& process);

class SignalRelay {
 public:
  /// `read_input` must add all signals and copies that have arrived, and call `match`. `on_delivered` learns
  /// of each signal once the target has it.
  SignalRelay(EventLoop& loop, Target& target, std::function<void()> read_input,
              std::function<void(const MatchedSignal&)> on_delivered);

  void hold(const ReceivedSignal& signal);
  void add_copy(int number, Helper helper) { matcher_.add_copy(number, helper, now()); }
  void match() { matcher_.match(now()); }
  /// From now on, signals go to what is left of its tree.
  void on_target_ended() { target_has_ended_ = true; }

 private:
  void schedule();
  void deliver_due();
  void deliver(const MatchedSignal& matched) const;

  EventLoop& loop_;
  Target& target_;
  std::function<void()> read_input_;
  std::function<void(const MatchedSignal&)> on_delivered_;
  SignalMatcher matcher_;
  bool scheduled_ = false;
  bool target_has_ended_ = false;
};

}  // namespace candor
