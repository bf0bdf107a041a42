// Which rank of which job a process is, from the environment that its launcher gave it. No MPI is linked.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace candor {

struct RankInfo {
  uint32_t rank = 0;
  uint32_t ranks = 0;        // At least one more than `rank`
  uint32_t local_ranks = 1;  // On this node
  std::string job;           // Empty where the launcher gives no id

  bool operator==(const RankInfo&) const = default;
};

/// `environment` is as in /proc/PID/environ. It knows Open MPI, MPICH and other PMI users, PMIx and Slurm.
std::optional<RankInfo> rank_in(std::string_view environment);
std::optional<RankInfo> own_rank();

}  // namespace candor
