// For `collect -- mpirun ...`: learns which processes are ranks, and which ranks were never seen.
#pragma once

#include <optional>
#include <set>

#include "collector/tasks/task.h"
#include "schemas/base/launcher.h"

namespace candor {

class JobWatch {
 public:
  explicit JobWatch(const Host& host) : host_(host) {}

  /// Reads the process's environment, once it can be read. Until then it has its parent's rank.
  void identify(Process& process);
  /// `rank_missing`, if a job had ranks elsewhere.
  std::optional<Loss> finish();

 private:
  void close_job();

  const Host& host_;
  RankInfo job_;
  std::set<uint32_t> seen_;
  std::optional<Loss> missing_;
};

}  // namespace candor
