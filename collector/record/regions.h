// Follows each thread's nested regions, and records them, marks and counters as events of the batch.
#pragma once

#include "collector/record/batch_builder.h"
#include "collector/sources/markers/marker_reader.h"

namespace candor {

class Regions {
 public:
  explicit Regions(BatchBuilder& batch) : batch_(batch) {}

  /// For the first four kinds. While not `recording`, regions are still followed.
  void on_event(Task& task, const MarkerEvent& event, bool recording);
  /// Ends the thread's open regions.
  void leave(Task& task, Nanos time, bool recording);
  /// Stands in for a thread whose events are read only after it has ended.
  Task& ended_thread(TaskId id, Nanos time);
  bool has_ended(uint32_t tid) const { return ended_.contains(tid); }
  /// Ends the open regions of all of those.
  void forget_ended_threads(Nanos time);
  /// Regions that were nested too deep to record, since the last call.
  uint64_t take_dropped() { return std::exchange(dropped_, 0); }

 private:
  void end(Task& task, Nanos time, bool recording);

  BatchBuilder& batch_;
  std::unordered_map<uint32_t, Task> ended_;
  uint64_t dropped_ = 0;
};

}  // namespace candor
