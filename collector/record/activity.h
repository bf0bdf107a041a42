// Folds context switches into a few numbers for each sample and tick, so that they take no room of their own.
#pragma once

#include "collector/sources/source.h"
#include "collector/tasks/task.h"

namespace candor {

class Activity {
 public:
  /// Without `reported` switches, nothing is ever known.
  explicit Activity(bool reported) : reported_(reported), known_(reported) {}

  void change(const Task& task, Switch state, Nanos time);
  /// Fills in `runnable`, `preempted` and `blocked`.
  void annotate(const Task& task, Sample& sample);
  /// `pooled` is the thread's time that the samples of other threads stand for.
  void leave(const Task& task, Nanos time, Nanos period, Nanos pooled);

  /// Forgets every thread's state. Each is known again from its next switch or sample.
  void set_known(Nanos time, bool known);
  bool known() const { return known_; }

  /// `busy` and `brief` since the last call.
  Tick take_tick(Nanos time);

 private:
  struct Schedule {
    Switch state = Switch::blocked;
    Nanos since = 0;      // Zero until its state is known
    Nanos preempted = 0;  // Since the thread's last sample
    Nanos blocked = 0;    // The same
    Nanos unsampled = 0;  // CPU time that its samples have not covered
  };

  void advance(Nanos time);
  void count(Switch state, int change);

  PerTask<Schedule> schedules_;
  bool reported_;
  bool known_;
  Nanos clock_ = 0;
  int running_ = 0;
  int runnable_ = 0;  // Running or preempted
  Tick tick_;
};

}  // namespace candor
