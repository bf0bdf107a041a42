// Works out who else got a signal that the collector received, so that the target gets it exactly once.
//
// The kernel does not say how a signal was addressed. Two helper processes tell by what reaches them:
//
//   sent to            collector   sentinel   guardian
//   the collector          x
//   the process group      x           x
//   every process          x           x          x
//
// A sender may go through the processes one by one, in any order. So each signal is held for kMatchWindow,
// and a helper's copy that comes first is kept for as long.
#pragma once

#include <deque>
#include <vector>

#include "collector/process/signals.h"
#include "schemas/base/clock.h"

namespace candor {

enum class Helper : uint8_t { sentinel, guardian };
enum class Reach : uint8_t { collector, group, every_process };

struct MatchedSignal {
  ReceivedSignal signal;
  Reach reach = Reach::collector;
};

class SignalMatcher {
 public:
  static constexpr Nanos kMatchWindow = 100 * kMillisecond;
  /// In a flood, signals beyond this many are due at once.
  static constexpr size_t kMaxHeld = 1024;

  void hold(const ReceivedSignal& signal, Nanos time);
  void add_copy(int number, Helper helper, Nanos time);
  /// Pairs copies with held signals. Call it once all that has arrived has been added.
  void match(Nanos time);

  bool empty() const { return held_.empty(); }
  /// The signals whose window has closed by `time`, oldest first.
  std::vector<MatchedSignal> take_due(Nanos time);

 private:
  struct Held {
    ReceivedSignal signal;
    Nanos time = 0;
    bool sentinel_got_it = false;
    bool guardian_got_it = false;

    bool& got_it(Helper helper) { return helper == Helper::sentinel ? sentinel_got_it : guardian_got_it; }
  };
  struct Copy {
    int number = 0;
    Helper helper = Helper::sentinel;
    Nanos time = 0;
  };

  bool pair(const Copy& copy);
  bool is_overtaken(const Held& signal) const;

  std::deque<Held> held_;
  std::deque<Copy> unpaired_;
};

}  // namespace candor
