// Which rank of which job a process is, from the environment that its launcher gave it. No MPI is linked.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace candor {

struct RankInfo {
  uint32_t rank = 0;
  uint32_t ranks = 0;         // At least one more than `rank`
  uint32_t local_ranks = 1;   // On this node
  std::string job;            // Empty where the launcher gives no id
  bool size_is_known = true;  // Otherwise `ranks` is the least that there can be.

  bool operator==(const RankInfo&) const = default;
};

/// `environment` is as in /proc/PID/environ. It knows Open MPI, MPICH and other PMI users, PMIx, PALS and
/// Slurm.
std::optional<RankInfo> rank_in(std::string_view environment);

/// What this process's environment says, also where that was meant for an interactive shell above it.
std::optional<RankInfo> inherited_rank();
/// The same, but a command that was typed into the shell of `srun --pty` is no rank.
std::optional<RankInfo> own_rank();

/// Whether `program` has a daemon start its ranks, which are then not among its descendants.
bool launches_through_daemon(std::string_view program);

}  // namespace candor
