// For `collect -- mpirun ...`: learns which processes are ranks, and which ranks were never seen.
#pragma once

#include <optional>
#include <set>

#include "collector/tasks/task.h"
#include "schemas/base/launcher.h"

namespace candor {

class JobWatch {
 public:
  /// `inherited` is what the collector's own environment says, although the collector is no rank.
  JobWatch(const Host& host, std::optional<RankInfo> inherited)
      : host_(host), inherited_(std::move(inherited)) {}

  void on_exec(Process& process, std::string_view program);
  /// Reads the process's environment, once it can be read. Until then it has its parent's rank.
  void identify(Process& process);
  /// `rank_missing`, if a job had ranks elsewhere.
  std::optional<Loss> finish();

 private:
  void close_job();

  const Host& host_;
  const std::optional<RankInfo> inherited_;
  std::string daemon_launcher_;  // Such as srun, if one ran
  bool saw_a_rank_ = false;
  RankInfo job_;
  std::set<uint32_t> seen_;
  std::optional<Loss> missing_;
};

}  // namespace candor
