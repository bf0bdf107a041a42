// Folds context switches into a few numbers for each sample and tick, so that they take no room of their own.
#pragma once

#include "collector/tasks/task_table.h"

namespace candor {

class Activity {
 public:
  void change(Task& task, Switch state, Nanos time);
  /// Fills in `runnable` and `preempted`.
  void annotate(Task& task, Sample& sample);
  void leave(Task& task, Nanos time, Nanos period);

  /// Forgets every thread's state. Each is known again from its next switch or sample.
  void set_known(TaskTable& table, Nanos time, bool known);
  bool known() const { return known_; }

  /// `busy` and `brief` since the last call.
  Tick take_tick(Nanos time);

 private:
  void advance(Nanos time);

  bool known_ = true;
  Nanos clock_ = 0;
  int running_ = 0;
  int runnable_ = 0;
  Tick tick_;
};

}  // namespace candor
