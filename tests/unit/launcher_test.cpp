// Ranks, as each launcher's environment gives them.
#include "schemas/base/launcher.h"

#include <algorithm>

#include "tests/support/scratch.h"
#include "viewer-core/ingest/jobs.h"

namespace candor::testing {
namespace {

std::optional<RankInfo> rank_of(std::string variables) {
  std::ranges::replace(variables, ' ', '\0');
  return rank_in(variables);
}

TEST_CASE("each launcher's rank, size and job are read") {
  CHECK(rank_of(
            "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_NAMESPACE=77") ==
        RankInfo{3, 8, 4, "77"});
  CHECK(rank_of("PMI_RANK=1 PMI_SIZE=2 MPI_LOCALNRANKS=2") == RankInfo{1, 2, 2, ""});
  CHECK(rank_of("PMIX_RANK=5 PMIX_NAMESPACE=slurm.1.0 SLURM_NTASKS=6") == RankInfo{5, 6, 1, "slurm.1.0"});
  CHECK(rank_of("SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=11 SLURM_STEP_TASKS_PER_NODE=4(x2),3 SLURM_JOB_ID=9 "
                "SLURM_STEP_ID=0") == RankInfo{2, 11, 4, "9 0"});
  CHECK(rank_of(
            "SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_NTASKS=2 OMPI_COMM_WORLD_RANK=6 OMPI_COMM_WORLD_SIZE=7") ==
        RankInfo{6, 7, 1, ""});
}

const std::string kStep =
    " SLURM_JOB_ID=9 SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=134 SLURM_STEP_TASKS_PER_NODE=2(x3),128";

TEST_CASE("under srun, the ranks of this node and the step are known, whichever PMI is used") {
  CHECK(rank_of("PMI_RANK=7 PMI_SIZE=134 PMI_JOBID=9 SLURM_NODEID=3" + kStep) ==
        RankInfo{7, 134, 128, "9 9 3"});
  CHECK(rank_of("PMIX_RANK=5 PMIX_NAMESPACE=n SLURM_NODEID=2" + kStep) == RankInfo{5, 134, 2, "n 9 3"});
  CHECK(rank_of("PALS_RANKID=7 PALS_APID=a SLURM_NODEID=3" + kStep) == RankInfo{7, 134, 128, "a 9 3"});
  CHECK(rank_of("SLURM_PROCID=7 SLURM_NODEID=3 SLURM_RESTART_COUNT=1" + kStep) ==
        RankInfo{7, 134, 128, "9 3 1"});
}

TEST_CASE("a launcher inside a Slurm step takes nothing from the step") {
  CHECK(rank_of("PMI_RANK=7 PMI_SIZE=134 MPI_LOCALNRANKS=4 PMI_JOBID=9" + kStep) == RankInfo{7, 134, 4, ""});
  CHECK(rank_of("PMI_RANK=7 PMI_SIZE=8" + kStep) == RankInfo{7, 8, 1, ""});
}

TEST_CASE("PALS gives only the least that the size can be") {
  const std::string pals = "PMIX_RANK=5 PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4 PALS_APID=a";
  CHECK(rank_of(pals) == RankInfo{5, 8, 4, "a", false});
  CHECK(rank_of(pals + " PALS_SIZE=12") == RankInfo{5, 12, 4, "a", true});
  CHECK(rank_of(pals + " PMI_RANK=5 PMI_SIZE=12") == RankInfo{5, 12, 4, "a", true});
}

TEST_CASE("a batch script is no rank, nor is nonsense") {
  for (const char* variables : {"", "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_ID=9",
                                "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_ID=4294967290", "PMI_RANK=-1",
                                "PMI_RANK=../x", "PMI_RANK=99999999999"})
    CHECK_MESSAGE(!rank_of(variables), std::string(variables));
}

TEST_CASE("lists of ranks are short") { CHECK(rank_list({0, 1, 2, 3, 7, 9, 10}) == "0-3,7,9-10"); }

}  // namespace
}  // namespace candor::testing
