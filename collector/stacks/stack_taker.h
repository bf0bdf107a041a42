// Gives each sample its stack: from what the source has copied or walked where that is enough, and otherwise
// with the help of one snapshot of the live thread for each round of reading the source.
#pragma once

#include "collector/sources/source.h"
#include "collector/stacks/python/python_stacks.h"
#include "collector/stacks/recovery.h"
#include "collector/stacks/stopped_stacks.h"
#include "collector/stacks/walk_ahead.h"
#include "collector/stacks/whole_stack.h"
#include "collector/unwind/last_walk.h"

namespace candor {

class StackTaker {
 public:
  StackTaker(const Host& host, RuleCache& rules, WalkAhead& ahead, StoppedStacks& stopped,
             PythonStacks& python)
      : host_(host), rules_(rules), ahead_(ahead), stopped_(stopped), python_(python) {}

  /// Call before the source is drained. A snapshot then comes after every sample of its round.
  void begin_round() {
    ++round_;
    ahead_.begin_round();
  }
  WholeStack take(Task& task, const RawSample& raw);
  void forget(const Task& task) {
    recoveries_.forget(task);
    walks_.forget(task);
  }

  /// Whether some thread has lately needed snapshots, which should then come often.
  bool is_recovering(Nanos time) const;
  /// Whether more snapshots might lately have helped.
  bool wants_more_snapshots(Nanos time) const;
  /// Frees what threads hold that no longer need it.
  void sweep(Nanos time);

 private:
  struct ThreadRecovery {
    std::unique_ptr<Recovery> recovery;
    uint64_t round = 0;       // Of its newest snapshot
    uint64_t generation = 0;  // Of its address space
    Nanos last_used = 0;
  };

  struct ThreadWalk {
    LastWalk last;
    uint64_t generation = 0;  // Of its address space
    Nanos time = 0;
  };

  LastWalk& last_walk_of(const Task& task, Nanos time);
  StackEnd follow_call_chain(std::span<const uint64_t> chain, CodeMap& code);
  StackEnd recover(const Task& task, Nanos time, Cursor& cursor, CodeMap& code, WholeStack& stack,
                   LateCopy& late);

  const Host& host_;
  RuleCache& rules_;
  WalkAhead& ahead_;
  StoppedStacks& stopped_;
  PythonStacks& python_;
  PerTask<ThreadRecovery> recoveries_;
  PerTask<ThreadWalk> walks_;
  std::vector<Frame> frames_;
  uint64_t round_ = 0;
  Nanos last_recovery_ = 0;
  Nanos last_doubt_ = 0;  // When a recovery failed, or its callers were not steady
};

}  // namespace candor
