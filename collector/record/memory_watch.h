// Follows the resident size of the processes that run. One that is not sampled seldom changes, and is not
// read.
#pragma once

#include <deque>
#include <unordered_map>

#include "collector/record/batch_builder.h"
#include "collector/tasks/task_table.h"

namespace candor {

class MemoryWatch {
 public:
  MemoryWatch(const Host& host, TaskTable& tasks, BatchBuilder& batch)
      : host_(host), tasks_(tasks), batch_(batch) {}

  void on_sample(const Task& task);
  /// Reads the processes whose turn has come.
  void read(Nanos time);
  /// `task` is the last of its process. `has_ended` is false where only the recording ends.
  void leave(const Task& task, Nanos time, bool has_ended);

 private:
  struct Watched {
    uint32_t sampled_thread = 0;  // Not zero while it is in `waiting_`
    Nanos read_at = 0;
    Nanos stored_at = 0;
    ResidentSize stored;
  };

  void read_process(uint32_t pid, Watched& watched, Nanos time);

  const Host& host_;
  TaskTable& tasks_;
  BatchBuilder& batch_;
  std::unordered_map<uint32_t, Watched> watched_;  // By pid
  std::deque<uint32_t> waiting_;
  Nanos last_round_ = 0;
};

}  // namespace candor
