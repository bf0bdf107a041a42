#include "schemas/base/launcher.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr uint32_t kMaxRanks = 1 << 24;
constexpr size_t kMaxJobBytes = 160;

struct Launcher {
  std::string_view rank;
  std::string_view sizes;  // The first that is set counts, here and in the next.
  std::string_view local_sizes;
  std::string_view job;  // All of these together
};

// The innermost first: mpirun inside a Slurm job passes on Slurm's variables too.
constexpr Launcher kLaunchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid OMPI_MCA_orte_precondition_transports"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", "PMI_KVSNAME PMI_JOBID"},
    {"PMIX_RANK", "PMIX_SIZE PALS_SIZE SLURM_STEP_NUM_TASKS SLURM_NTASKS", "", "PMIX_NAMESPACE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS SLURM_NTASKS", "SLURM_STEP_TASKS_PER_NODE",
     "SLURM_JOB_ID SLURM_STEP_ID"},
};

}  // namespace

std::optional<RankInfo> rank_in(std::string_view environment) {
  std::map<std::string_view, std::string_view> variables;
  for (const std::string_view entry : split(environment, '\0'))
    if (const size_t at = entry.find('='); at != std::string_view::npos)
      variables.emplace(entry.substr(0, at), entry.substr(at + 1));
  // Slurm writes `4(x2),3`, of which the first number will do.
  const auto number = [&](std::string_view names) -> std::optional<uint32_t> {
    for (const std::string_view name : split(names, ' '))
      if (const auto value =
              to_number<uint32_t>(variables[name].substr(0, variables[name].find_first_of("(,")));
          value && *value < kMaxRanks)
        return value;
    return std::nullopt;
  };
  for (const Launcher& launcher : kLaunchers) {
    const std::optional<uint32_t> rank = number(launcher.rank);
    // A batch script has a SLURM_PROCID too, but is in no step, or in one with a huge number.
    if (!rank || (launcher.rank == "SLURM_PROCID" && !number("SLURM_STEP_ID SLURM_STEPID"))) continue;
    RankInfo info{*rank, std::max(number(launcher.sizes).value_or(0), *rank + 1),
                  std::max(number(launcher.local_sizes).value_or(1), 1U)};
    for (const std::string_view name : split(launcher.job, ' '))
      if (!variables[name].empty()) info.job.append(info.job.empty() ? "" : " ").append(variables[name]);
    info.job.resize(std::min(info.job.size(), kMaxJobBytes));
    return info;
  }
  return std::nullopt;
}

std::optional<RankInfo> own_rank() {
  std::string environment;
  for (char** entry = environ; *entry; ++entry) environment.append(*entry).push_back('\0');
  return rank_in(environment);
}

}  // namespace candor
