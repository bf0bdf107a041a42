// Notices a process that uses markers and could not reach their memory. It leaves a mapping as a sign.
#pragma once

#include "collector/tasks/task_table.h"

namespace candor {

class MarkerReach {
 public:
  explicit MarkerReach(const Host& host) : host_(host) {}

  void on_mapping(const MappingEvent& mapping);
  /// Where mappings are not reported: asks the host, less often as each process grows older.
  void search(TaskTable& table, Nanos time);
  void forget(const Task& task) { last_searched_.forget(task); }

  /// The first such process, or 0.
  uint32_t failed_pid() const { return failed_pid_; }

 private:
  const Host& host_;
  PerTask<Nanos> last_searched_;
  uint32_t failed_pid_ = 0;
};

}  // namespace candor
