// Records where threads block. Switch records say when and for how long; a blocked thread's stack holds
// still, so it is read from the live process, and counts if the wait turns out to have lasted until then.
//
// A wait that ends before it is read adds its time to the thread's next brief wait that was read. Brief
// waits are caught in proportion to their length, so that is a fair sample.
#pragma once

#include <deque>

#include "collector/record/batch_builder.h"
#include "collector/stacks/stopped_stacks.h"

namespace candor {

class Waits {
 public:
  Waits(BatchBuilder& batch, StillStacks& still) : batch_(batch), still_(still) {}

  void block(Task& task, Nanos time);
  void wake(Task& task, Nanos time);
  /// For a thread that ends, or whose switches are no longer known.
  void leave(Task& task, Nanos time);

  /// Reads the stacks of threads that have blocked since the last call.
  void read_stacks(TaskTable& table);
  /// Records the waits so far, so that a long one shows at the right times and survives a crash.
  void settle(TaskTable& table, Nanos time);
  void set_recording(bool recording) { recording_ = recording; }

 private:
  void read_stack(Task& task);
  void emit(Task& task, Nanos time, Nanos length, bool with_stack);

  BatchBuilder& batch_;
  StillStacks& still_;
  bool recording_ = true;
  std::deque<uint32_t> unread_;  // At most one entry for each thread
};

}  // namespace candor
