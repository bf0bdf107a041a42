// Follows which CPUs the target's threads may run on. `taskset`, a launcher or an OpenMP runtime can bind
// them at any time, and no event says so. So a thread is asked now and then, more rarely as it gets older.
#pragma once

#include <map>
#include <optional>

#include "collector/host/host.h"
#include "collector/tasks/task.h"

namespace candor {

class Bindings {
 public:
  explicit Bindings(const Host& host) : host_(host) {}

  /// Keeps the task's `allowed_cpus` up to date, and returns whether that has changed.
  bool on_sample(Task& task, Nanos cpu);
  void forget(const Task& task) { threads_.forget(task); }
  /// How many CPUs the bulk of the CPU time was allowed. A launcher that runs briefly and unbound does not
  /// count.
  std::optional<size_t> cpus_in_use() const;

 private:
  struct Use {
    Nanos cpu = 0;
    int threads = 0;  // That have it, or had it when they ended
  };
  struct ThreadBinding {
    Nanos cpu = 0;
    Nanos next_reading = 0;  // In the thread's CPU time
    Use* use = nullptr;      // In `uses_`
  };

  const Host& host_;
  PerTask<ThreadBinding> threads_;
  std::map<std::vector<int>, Use> uses_;  // By the CPUs of a binding
};

}  // namespace candor
