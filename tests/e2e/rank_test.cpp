// MPI jobs, and merging results.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>

#include "collector/host/machine.h"
#include "schemas/base/units.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

std::string build_ranks() {
  need_perf_events();
  need_programs("mpicc mpirun");
  return build("ranks.c", "", "mpicc");
}

int check_status(const std::string& arguments) {
  return run(analyze_command() + "check " + arguments).status;
}

/// How long the average of four ranks stood at the barrier, less the share in which `compute` had no core.
double mean_wait_for_compute(const Outcome& job) {
  double cpu = 0;
  double computing = 0;
  double waiting = 0;
  for (const std::string rank : {"0", "1", "2", "3"}) {
    cpu += job.printed(rank);
    computing += job.printed("computing" + rank);
    waiting += job.printed("waiting" + rank);
  }
  return waiting / 4 * cpu / computing;
}

TEST_CASE("an MPI job has its ranks, launched either way" * doctest::test_suite("alone")) {
  constexpr double kUnit = 0.15;  // Seconds: the ranks compute for 1, 2, 3 and 4 of them.
  const std::string program = fmt::format("{} {}", build_ranks(), kUnit);
  for (const User user : users())
    for (const bool inside : {true, false}) {
      const std::string dir = scratch("result");
      const std::string collect = collect_command() + "--rate 2000 -o " + dir + " -- ";
      const Outcome job = run((inside ? mpirun(4) + collect : collect + mpirun(4)) + program, {user});
      REQUIRE_MESSAGE(job.status == 0, job.err);
      CAPTURE(job.err);
      CHECK(check_status(dir) == 0);
      const Analysis ranks = analyze("top --by rank,function " + dir);
      const Tolerance error = relative(0.1) + shortfall(unsampled(dir));
      for (const std::string rank : {"0", "1", "2", "3"})
        CHECK(ranks.sum(rank + " | compute", "total") == near(job.printed(rank), error));
      CHECK(analyze("top --rank 0-1,3 " + dir).sum("compute", "total") ==
            near(job.printed("0") + job.printed("1") + job.printed("3"), error));
      const Row worst = analyze("imbalance " + dir).rows.at(0);
      CHECK(worst.text("name") == "compute");
      CHECK(worst.text("slowest_rank") == "3");
      const double mean = analyze("top " + dir).sum("compute") / 4;
      // Which of the two measures is larger depends on how the ranks happen to share the cores.
      const double lost = std::max(ranks.sum("3 | compute") - mean, mean_wait_for_compute(job));
      CHECK(worst.number("lost") == near(lost, relative(0.1)));
      const Analysis wall = analyze("--metric wall " + dir);
      CHECK(wall.first() == "compute");
      CHECK(wall.sum() == near(wall.facts.number("elapsed"), relative(0.001)));
    }
}

TEST_CASE("collectors that share a core with their ranks, and the user's locked memory, lose nothing" *
          doctest::test_suite("alone")) {
  const std::string dir = scratch("result");
  const auto little_locked_memory = [] {
    const rlimit limit{kMiB, kMiB};
    setrlimit(RLIMIT_MEMLOCK, &limit);
  };
  const std::string program = build_ranks();
  const Outcome job = run(mpirun(4) + "--bind-to core:overload-allowed " + collect_command() + "-o " + dir +
                              " -- " + program + " 0.1",
                          {User::ordinary, little_locked_memory});
  REQUIRE_MESSAGE(job.status == 0, job.err);
  const Analysis top = analyze("top " + dir);
  CHECK_FALSE(top.warns("fallback_sampler"));
  CHECK_MESSAGE(top.verdict != "truncated", top.out);
  CHECK(top.sum("compute", "total") == near(1, relative(0.1) + shortfall(unsampled(dir))));
}

TEST_CASE("MPI_Abort leaves readable results and no process") {
  const std::string program = build_ranks();
  const std::string dir = scratch("result");
  CHECK(run(mpirun(3) + collect_command() + "-o " + dir + " -- " + program + " 0.4 abort").status != 0);
  CHECK(eventually([&] { return processes_with(program).empty(); }));
  const Analysis ranks = analyze("top --by rank,function " + dir);
  for (const std::string rank : {"0", "1", "2"}) CHECK(ranks.sum(rank + " | compute") > 0);
  CHECK(check_status(dir) == 3);
}

TEST_CASE("one collector says that it cannot see the ranks of other nodes") {
  const Analysis top = analyze(record("", "env PMI_RANK=1 PMI_SIZE=4 " + build("burn.c") + " 0.2").dir);
  CHECK_HAS(top.message("rank_missing"), "only 1 of 4");
  CHECK_HAS(top.out, "collect -o");
}

/// Records one rank, with the variables that a launcher would give it.
Outcome record_rank(const std::string& variables, const std::string& dir, const std::string& command) {
  return run(fmt::format("env {} {}-o {} -- {}", variables, collect_command(), dir, command),
             {User::ordinary});
}

TEST_CASE("ranks of two Slurm steps are not merged, although PMI_JOBID is the same") {
  const std::string dir = scratch("result");
  const std::string program = build("burn.c") + " 0.1";
  for (const int step : {0, 1}) {
    const std::string variables = fmt::format(
        "PMI_RANK={0} PMI_SIZE=2 PMI_JOBID=9 SLURM_JOB_ID=9 SLURM_STEP_ID={0} SLURM_STEP_NUM_TASKS=2", step);
    REQUIRE(record_rank(variables, dir, program).status == 0);
  }
  const Analysis top = analyze(dir);
  CHECK(top.warns("mixed_jobs"));
  CHECK_HAS(top.message("rank_missing"), "rank 0 of 2");
}

TEST_CASE("a job whose launcher gives no size says so, and misses the last rank of a node") {
  const std::string dir = scratch("result");
  const std::string variables = "PALS_RANKID=0 PALS_LOCAL_RANKID=0 PALS_LOCAL_SIZE=2 PALS_APID=a";
  REQUIRE(record_rank(variables, dir, build("burn.c") + " 0.1").status == 0);
  sh(fmt::format("{} {}index {}", variables, analyze_command(), dir));
  CHECK(path_exists(dir + "/index.sqlite.summary"));
  const Analysis top = analyze(dir);
  CHECK(top.warns("job_size_unknown"));
  CHECK_HAS(top.message("rank_missing"), "rank 1 of 2");
}

TEST_CASE("a collector in front of srun says that it cannot see the ranks") {
  const std::string srun = scratch("srun");
  sh("cp " + build("burn.c") + " " + srun);
  CHECK_HAS(analyze(record("", srun + " 0.1").dir).message("rank_missing"), "collect must come after srun");
}

TEST_CASE("time on a CPU without a ring is reported, and a rank that stays on its own has none") {
  need_perf_events();
  const std::vector<int> cpus = allowed_cpus(0);
  if (cpus.size() < 2) skip("it needs two CPUs");
  const std::string program = build("burn.c") + " 0.3";
  const auto record_moving = [&](uint32_t ranks_on_node, int second_cpu) {
    const std::string dir = scratch("result");
    const std::string launcher =
        fmt::format("PMI_RANK=0 PMI_SIZE=1 MPI_LOCALNRANKS={} taskset -c {}", ranks_on_node, cpus[0]);
    const std::string command = fmt::format("sh -c '{0}; taskset -c {1} {0}'", program, second_cpu);
    REQUIRE(record_rank(launcher, dir, command).status == 0);
    return analyze("top " + dir);
  };
  constexpr uint32_t kCrowd = 450;  // Each one's share then has room for a single ring.
  const Analysis moved = record_moving(kCrowd, cpus[1]);
  CHECK(moved.verdict == "truncated");
  CHECK(moved.warns("cpu_without_ring"));
  CHECK(moved.sum("[unsampled: lost]") > 0.2);
  CHECK(moved.sum("burn", "total") < 0.4);
  CHECK_FALSE(record_moving(kCrowd, cpus[0]).warns("cpu_without_ring"));

  const Analysis with_spare_ring = record_moving(2, cpus[1]);
  CHECK_FALSE(with_spare_ring.warns("cpu_without_ring"));
  CHECK(with_spare_ring.sum("burn", "total") > 0.4);
}

TEST_CASE("unbound ranks with small rings are told to bind") {
  need_perf_events();
  need("test $(nproc) -gt 1", "it needs two CPUs");
  const std::string dir = scratch("result");
  REQUIRE(record_rank("PMI_RANK=0 PMI_SIZE=1 MPI_LOCALNRANKS=4000", dir, build("burn.c") + " 0.1").status ==
          0);
  CHECK_HAS(analyze(dir).warnings.at("ranks_unbound").text("remedy"), "--cpu-bind");
}

TEST_CASE("a rank counts once, and another job's never fills in for it") {
  const std::string old_job = generate(4, 1, 700);
  const std::string dir = generate(4, 2, 500);
  const Analysis whole = analyze("top --by thread " + dir);
  CHECK(whole.verdict != "truncated");
  CHECK(whole.rows.size() == 8);  // Every host has the same pid and thread ids.
  CHECK(whole.sum() == near(2, rounding));

  const std::string copy = scratch("copy");
  sh("cp -a " + dir + " " + copy);
  const Analysis twice = analyze(fmt::format("top {0} {0} {1} {0}/rank-2", dir, copy));
  CHECK(twice.sum() == near(2, rounding));
  CHECK(twice.warns("duplicate_ignored"));
  CHECK(check_status(dir) == 0);

  for (const std::string rank : {"0", "3"}) {
    sh(fmt::format("rm -r {0} && cp -a {1} {0} && rm -r {0}/rank-{2}", copy, dir, rank));
    CHECK_HAS(analyze(copy).message("rank_missing"), "rank " + rank + " of 4");
    CHECK(check_status(copy) == 3);
    sh(fmt::format("cp -a {}/rank-{} {}", old_job, rank, copy));
    const Analysis mixed = analyze("top " + copy);
    CHECK(mixed.warns("mixed_jobs"));
    CHECK(mixed.warns("rank_missing"));
    CHECK(mixed.sum() == near(1.5, rounding));
  }
  sh("rm " + dir + "/rank-2/raw/*");
  CHECK_HAS(analyze(dir).message("chunk_missing"), "rank 2");
}

TEST_CASE("a thousand ranks merge") {
  const Analysis ranks = analyze("top --by rank " + generate(1000, 1, 20));
  CHECK(ranks.verdict != "truncated");
  CHECK(ranks.rows.size() == 1000);
  CHECK(ranks.sum() == near(20, rounding));
}

}  // namespace
}  // namespace candor::testing
