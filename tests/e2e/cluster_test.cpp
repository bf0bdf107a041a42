// The real Slurm and MPICH. `tests/slow cluster` installs them, and runs these.
#include <fmt/format.h>

#include <algorithm>

#include "schemas/base/text.h"
#include "tests/support/product.h"
#include "tests/support/slurm.h"

namespace candor::testing {
namespace {

const How kClusterUser{User::ordinary};

std::string late_with_mpich() {
  need_perf_events();
  need_programs("mpicc.mpich mpiexec.mpich");
  return build("late.c", "", "mpicc.mpich") + " turns 12";
}

std::string collecting(const std::string& dir) { return fmt::format("{}-o {} -- ", collect_command(), dir); }

/// For a job of `late turns`, which has printed how long each rank waited.
void check_late_ranks(const Outcome& job, const std::string& dir) {
  REQUIRE_MESSAGE(job.status == 0, job.out, job.err);
  constexpr Tolerance kError = relative(0.15);
  const double waited = job.printed("0") + job.printed("1");
  const Analysis blame = analyze("top --metric blame " + dir);
  CHECK_MESSAGE(blame.verdict != "truncated", blame.brief());
  CHECK_FALSE(blame.warns("fallback_sampler"));
  CHECK(blame.first() == "refine");
  CHECK(blame.sum("refine") == near(waited, kError));
  const Row call = analyze("mpi " + dir).rows.at(0);
  CHECK(call.text("name") == "MPI_Allreduce");
  CHECK(call.text("caller") == "converge");
  CHECK(call.number("self") == near(waited, kError));
  CHECK(analyze(dir).first_finding() == "mpi_wait refine");
}

/// A job script whose two tasks spin, and print `checkpoint` for each SIGUSR1.
struct SpinningJob {
  explicit SpinningJob(const std::string& options) {
    need_perf_events();
    const std::string task = scratch("task.sh");
    write_file(task, "trap 'echo checkpoint' USR1\necho started\nwhile :; do :; done\n");
    const std::string submit = fmt::format("sbatch --parsable -n 2 -D / -o {} {} --wrap 'srun {}sh {}'",
                                           output, options, collecting(dir), task);
    const Outcome submitted = run(submit, kClusterUser);
    REQUIRE_MESSAGE(submitted.status == 0, submitted.err);
    id = trim(submitted.out);
    REQUIRE_MESSAGE(eventually([&] { return lines_that_say("started") == 2; }), contents(output));
  }

  ptrdiff_t lines_that_say(const std::string& text) const {
    const std::string all = contents(output);
    return std::ranges::count(split(all, '\n'), text);
  }

  /// Both collectors had the time to close their recordings.
  void check_interrupted() const {
    const Analysis ranks = analyze("top --by rank " + dir);
    CHECK_MESSAGE(ranks.verdict == "degraded", ranks.brief());
    CHECK_HAS(ranks.message("interrupted"), "SIGTERM");
    CHECK(ranks.rows.size() == 2);
    CHECK(processes_with(dir).empty());
  }

  const std::string dir = scratch("result");
  const std::string output = scratch("output");
  std::string id;
};

TEST_SUITE("cluster") {
  TEST_CASE("MPICH: MPI time and blame, with collect after or before Hydra") {
    const std::string program = late_with_mpich();
    leave_the_network();
    const std::string hydra = "mpiexec.mpich -launcher fork -wdir / -bind-to hwthread -n 2 ";
    const std::string after = scratch("result");
    check_late_ranks(run(hydra + collecting(after) + program, kClusterUser), after);
    const std::string before = scratch("result");
    check_late_ranks(run(collecting(before) + hydra + program, kClusterUser), before);
  }

  TEST_CASE("Slurm: MPI time and blame under srun") {
    const std::string program = late_with_mpich();
    const PrivateSlurm slurm;
    const std::string dir = scratch("result");
    check_late_ranks(run("srun --mpi=pmi2 -D / -n 2 " + collecting(dir) + program, kClusterUser), dir);
  }

  TEST_CASE("Slurm: two steps into one folder are not merged") {
    const PrivateSlurm slurm;
    const std::string program = build("burn.c") + " 0.2";
    for (const char* pmi : {"none", "pmi2", "pmix", "cray_shasta"}) {
      CAPTURE(std::string(pmi));
      const std::string dir = scratch("result");
      const std::string steps = fmt::format("srun --mpi={0} -n 2 {1}{2} && srun --mpi={0} -n 1 {1}{2}", pmi,
                                            collecting(dir), program);
      const Outcome job =
          run(fmt::format("sbatch --wait -n 2 -D / -o /dev/null --wrap '{}'", steps), kClusterUser);
      REQUIRE_MESSAGE(job.status == 0, job.err);
      const Analysis ranks = analyze("top --by rank " + dir);
      CHECK(ranks.rows.size() == 1);
      CHECK_HAS(ranks.message("mixed_jobs"), "rank-1 is older");
      CHECK_FALSE(ranks.warns("rank_missing"));
    }
  }

  TEST_CASE("Slurm: a batch script is no rank, and cannot see the tasks of its srun") {
    const PrivateSlurm slurm;
    const std::string program = build("burn.c") + " 0.2";
    const std::string alone = scratch("result");
    const std::string in_front = scratch("result");
    const std::string script =
        fmt::format("{0}{2} && {1}srun {2}", collecting(alone), collecting(in_front), program);
    REQUIRE(
        run(fmt::format("sbatch --wait -n 2 -D / -o /dev/null --wrap '{}'", script), kClusterUser).status ==
        0);
    CHECK(path_exists(alone + "/manifest.candor"));
    CHECK_FALSE(analyze(alone).warns("rank_missing"));
    CHECK_HAS(analyze(in_front).message("rank_missing"), "collect must come after srun");
  }

  TEST_CASE("Slurm: what is typed into the shell of srun --pty is no rank, but the tasks of its srun are") {
    const PrivateSlurm slurm;
    const std::string program = build("burn.c") + " 0.2";
    for (const char* pmi : {"none", "pmi2", "pmix"}) {
      CAPTURE(std::string(pmi));
      const std::string typed = scratch("result");
      const std::string nested = scratch("result");
      Process shell(fmt::format("exec env PS1='ready> ' srun --mpi={} -D / -n 2 --pty sh -i", pmi),
                    {.user = User::ordinary, .terminal = true});
      shell.await("ready> ");
      shell.type(fmt::format("{0}{2}; srun --overlap {1}{2}; exit\n", collecting(typed), collecting(nested),
                             program));
      const Outcome outcome = shell.wait();
      CHECK_MESSAGE(path_exists(typed + "/manifest.candor"), outcome.out);
      CHECK_FALSE(analyze(typed).warns("rank_missing"));
      CHECK(analyze("top --by rank " + nested).rows.size() == 2);
    }
  }

  TEST_CASE("Slurm: scancel's signal arrives once, and its end leaves whole results") {
    const PrivateSlurm slurm;
    const SpinningJob job("");
    sh("scancel --signal USR1 " + job.id);
    CHECK(eventually([&] { return job.lines_that_say("checkpoint") == 2; }));
    sleep_for(kSecond);
    sh("scancel " + job.id);
    REQUIRE(PrivateSlurm::becomes_idle());
    CHECK(job.lines_that_say("checkpoint") == 2);
    job.check_interrupted();
  }

  TEST_CASE("Slurm: a time limit, with a warning signal before it, leaves whole results") {
    const PrivateSlurm slurm;
    const SpinningJob job("--time 1 --signal USR1@45");
    REQUIRE(PrivateSlurm::becomes_idle(150 * kSecond));
    CHECK_HAS(contents(job.output), "DUE TO TIME LIMIT");
    CHECK(job.lines_that_say("checkpoint") == 2);
    job.check_interrupted();
  }
}

}  // namespace
}  // namespace candor::testing
