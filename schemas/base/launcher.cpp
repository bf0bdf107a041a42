#include "schemas/base/launcher.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr uint32_t kMaxRanks = 1 << 24;
constexpr size_t kMaxJobBytes = 160;

/// Each field names variables, separated by spaces.
struct Launcher {
  std::string_view rank;
  std::string_view sign;   // If there is one, it must be set too.
  std::string_view sizes;  // The first that is set counts, here and in the next.
  std::string_view local_sizes;
  std::string_view job;  // All of these together
  bool may_be_srun = false;
};

// The innermost first: mpirun inside a Slurm job passes on Slurm's variables too.
constexpr Launcher kLaunchers[] = {
    {.rank = "OMPI_COMM_WORLD_RANK",
     .sizes = "OMPI_COMM_WORLD_SIZE",
     .local_sizes = "OMPI_COMM_WORLD_LOCAL_SIZE",
     .job = "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid OMPI_MCA_orte_precondition_transports"},
    // Hydra, of MPICH and Intel MPI
    {.rank = "PMI_RANK",
     .sign = "MPI_LOCALNRANKS",
     .sizes = "PMI_SIZE",
     .local_sizes = "MPI_LOCALNRANKS",
     .job = "PMI_KVSNAME"},
    {.rank = "PMI_RANK",
     .sizes = "PMI_SIZE PALS_SIZE",
     .local_sizes = "PMI_LOCAL_SIZE PALS_LOCAL_SIZE",
     .job = "PMI_KVSNAME PMI_JOBID PALS_APID",
     .may_be_srun = true},
    {.rank = "PALS_RANKID",
     .sizes = "PALS_SIZE",
     .local_sizes = "PALS_LOCAL_SIZE",
     .job = "PALS_APID",
     .may_be_srun = true},
    {.rank = "PMIX_RANK",
     .sizes = "PMIX_SIZE PALS_SIZE SLURM_STEP_NUM_TASKS SLURM_NTASKS",
     .job = "PMIX_NAMESPACE",
     .may_be_srun = true},
    // A batch script has a SLURM_PROCID too, but is in no step, or in one with a huge number.
    {.rank = "SLURM_PROCID", .sign = "SLURM_STEP_ID SLURM_STEPID", .may_be_srun = true},
};

constexpr std::string_view kStepSizes = "SLURM_STEP_NUM_TASKS SLURM_NTASKS";
// PMI_JOBID may lack the step, and a job that is requeued keeps its id.
constexpr std::string_view kStepId = "SLURM_JOB_ID SLURM_STEP_ID SLURM_RESTART_COUNT";

class Variables {
 public:
  explicit Variables(std::string_view environment) : entries_(split(environment, '\0')) {}

  std::string_view text(std::string_view name) const {
    for (const std::string_view entry : entries_)
      if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
        return entry.substr(name.size() + 1);
    return {};
  }

  /// Of the first of `names` that holds one.
  std::optional<uint32_t> number(std::string_view names) const {
    for (const std::string_view name : split(names, ' '))
      if (const auto value = to_number<uint32_t>(text(name)); value && *value < kMaxRanks) return value;
    return std::nullopt;
  }

  void append_all(std::string_view names, std::string& joined) const {
    for (const std::string_view name : split(names, ' '))
      if (!text(name).empty()) joined.append(joined.empty() ? "" : " ").append(text(name));
  }

 private:
  std::vector<std::string_view> entries_;  // Each is NAME=VALUE.
};

const Launcher* launcher_in(const Variables& variables) {
  for (const Launcher& launcher : kLaunchers)
    if (variables.number(launcher.rank) && (launcher.sign.empty() || variables.number(launcher.sign)))
      return &launcher;
  return nullptr;
}

/// Whether the ranks are the tasks of the Slurm step, and not those of another launcher inside it.
bool is_srun(const Launcher& launcher, const Variables& variables) {
  if (!launcher.may_be_srun || !variables.number("SLURM_STEP_ID SLURM_STEPID")) return false;
  const std::optional<uint32_t> size = variables.number(launcher.sizes);
  return !size || size == variables.number(kStepSizes);
}

/// Slurm writes `4(x2),3` for two nodes with four tasks each, and then one with three.
std::optional<uint32_t> tasks_on_this_node(const Variables& variables) {
  constexpr std::string_view kRepeat = "(x";
  uint32_t nodes_before = variables.number("SLURM_NODEID").value_or(0);
  for (const std::string_view group : split(variables.text("SLURM_STEP_TASKS_PER_NODE"), ',')) {
    const size_t repeat = group.find(kRepeat);
    uint32_t nodes = 1;
    if (repeat != std::string_view::npos) {
      const std::string_view count = group.substr(repeat + kRepeat.size());
      nodes = to_number<uint32_t>(count.substr(0, count.find(')'))).value_or(1);
    }
    if (nodes_before < nodes) return to_number<uint32_t>(group.substr(0, repeat));
    nodes_before -= nodes;
  }
  return std::nullopt;
}

/// PALS gives no size, but it does say how many ranks follow this one on its node.
uint32_t ranks_known_to_follow(const Variables& variables) {
  const std::optional<uint32_t> place = variables.number("PALS_LOCAL_RANKID");
  const uint32_t on_node = variables.number("PALS_LOCAL_SIZE").value_or(0);
  return place && *place < on_node ? on_node - *place - 1 : 0;
}

/// That shell leads the terminal's session, and puts each command into a process group of its own.
bool was_typed_into_srun_shell(const Variables& variables) {
  const auto task = to_number<pid_t>(variables.text("SLURM_TASK_PID"));
  return !variables.text("SLURM_PTY_PORT").empty() && task == getsid(0) && task != getpgrp();
}

std::string own_environment() {
  std::string environment;
  for (char** entry = environ; *entry; ++entry) environment.append(*entry).push_back('\0');
  return environment;
}

}  // namespace

std::optional<RankInfo> rank_in(std::string_view environment) {
  const Variables variables(environment);
  const Launcher* launcher = launcher_in(variables);
  if (!launcher) return std::nullopt;

  RankInfo info{.rank = variables.number(launcher->rank).value_or(0)};
  std::optional<uint32_t> size = variables.number(launcher->sizes);
  std::optional<uint32_t> local_size = variables.number(launcher->local_sizes);
  variables.append_all(launcher->job, info.job);
  if (is_srun(*launcher, variables)) {
    size = variables.number(kStepSizes);
    if (!local_size) local_size = tasks_on_this_node(variables);
    variables.append_all(kStepId, info.job);
  }
  info.size_is_known = size.has_value();
  info.ranks = size ? std::max(*size, info.rank + 1) : info.rank + 1 + ranks_known_to_follow(variables);
  info.local_ranks = std::max(local_size.value_or(1), 1U);
  info.job.resize(std::min(info.job.size(), kMaxJobBytes));
  return info;
}

std::optional<RankInfo> inherited_rank() { return rank_in(own_environment()); }

std::optional<RankInfo> own_rank() {
  const std::string environment = own_environment();
  const Variables variables(environment);
  const Launcher* launcher = launcher_in(variables);
  if (launcher && is_srun(*launcher, variables) && was_typed_into_srun_shell(variables)) return std::nullopt;
  return rank_in(environment);
}

bool launches_through_daemon(std::string_view program) { return matches_any("srun aprun jsrun", program); }

}  // namespace candor
