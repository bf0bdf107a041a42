// Who keeps others waiting: `--metric blame`, `mpi`, and the summary's findings.
#include <fmt/format.h>

#include <csignal>

#include "schemas/format/metadata.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

constexpr Tolerance kBlameError = relative(0.15);

Recorded record_job(const std::string& options, const std::string& command, const How& how = {}) {
  need_perf_events();
  need("test $(nproc) -gt 1", "two ranks need two cores");
  const std::string dir = scratch("result");
  const Outcome job =
      run(fmt::format("{}{}{} -o {} -- {}", mpirun(2), collect_command(), options, dir, command), how);
  REQUIRE_MESSAGE(job.status == 0, job.err);
  return {job, dir};
}

std::string build_with_mpi(const std::string& source, const std::string& flags = "") {
  need_programs("mpicc");
  return build(source, flags, "mpicc");
}

double blame_of(const std::string& function, const std::string& arguments) {
  return analyze("top --metric blame " + arguments).sum(function, "total");
}

TEST_CASE("ranks that take turns to be late are blamed, and MPI time has its call" *
          doctest::test_suite("alone")) {
  const Recorded job = record_job("", build_with_mpi("late.c") + " turns 12", {User::ordinary});
  const double waited = job.printed("0") + job.printed("1");
  const Analysis blame = analyze("top --metric blame " + job.dir);
  CHECK(blame.first() == "refine");
  CHECK(blame.sum() == near(waited, kBlameError));

  const Row call = analyze("mpi " + job.dir).rows.at(0);
  CHECK(call.text("name") == "MPI_Allreduce");
  CHECK(call.text("caller") == "converge");
  CHECK_HAS(call.text("file"), "late.c");
  CHECK(call.number("self") == near(waited, kBlameError));
  CHECK(call.number("min") == near(std::min(job.printed("0"), job.printed("1")), kBlameError));

  const Row worst = analyze("imbalance " + job.dir).rows.at(0);
  CHECK(worst.text("name") == "refine");
  CHECK(worst.number("lost") == near(12 * 0.06 / 2, kBlameError));

  const Analysis summary = analyze(job.dir);
  CHECK(summary.first_finding() == "mpi_wait refine");
  CHECK(summary.sum("MPI_Allreduce") > waited / 2);
  CHECK(summary.sum("mca_") == 0);
  CHECK(summary.sum("opal_") == 0);
}

TEST_CASE("a rank that blocks is named, and with --waits so is its code" * doctest::test_suite("alone")) {
  const std::string command = build_with_mpi("late.c") + " output 10";
  const Recorded plain = record_job("", command, {User::ordinary});
  CHECK(blame_of("[blocked]", "--rank 0 " + plain.dir) == near(0.6, kBlameError));
  CHECK(analyze("imbalance " + plain.dir).rows.at(0).text("slowest_rank") == "0");
  const Analysis summary = analyze(plain.dir);
  CHECK_HAS(summary.out, "rank 0 is blocked");
  CHECK_HAS(summary.out, "collect --waits");

  const Recorded with_waits = record_job("--waits", command);
  CHECK(blame_of("write_output", with_waits.dir) == near(0.6, kBlameError));
  CHECK(analyze(with_waits.dir).first_finding() == "mpi_wait write_output");
}

TEST_CASE("Fortran's MPI calls have the names of C's") {
  need_programs("mpif90");
  const Recorded job = record_job("", build("late_barrier.f90", "", "mpif90"));
  const Analysis calls = analyze("mpi " + job.dir);
  CHECK(calls.sum("MPI_Barrier") == near(job.printed("0") + job.printed("1"), kBlameError));
  CHECK(analyze("mpi --rank 1 " + job.dir).sum("MPI_Barrier", "max") == near(job.printed("1"), kBlameError));
}

TEST_CASE("workers that idle while their rank is in MPI blame the late rank, not MPI" *
          doctest::test_suite("alone")) {
  const std::string command =
      "env OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive " + build_with_mpi("hybrid.c", "-fopenmp") + " 10";
  const Analysis blame = analyze("top --metric blame " + record_job("", command).dir);
  // Three threads wait for it, for ten times 30 ms, or for longer where it lacks a core.
  CHECK(blame.sum("remesh", "total") > 0.7);
  CHECK(blame.sum("PMPI_Allreduce", "total") + blame.sum("MPI_Allreduce", "total") == 0);
}

/// Makes a rank's recording that of another host, whose clock is ahead.
void move_to_other_host(const std::string& rank_dir, Nanos ahead) {
  edit_manifest(rank_dir, [&](Manifest& manifest) {
    manifest.run.host = "other";
    manifest.run.start_realtime += ahead;
  });
}

TEST_CASE("clocks that are far apart give no blame, and say so") {
  // `late turns 10`, in which the ranks measured 0.71 s of waiting in all
  const std::string dir = stored_result("format-1-late");
  move_to_other_host(dir + "/rank-1", 0);
  CHECK(!analyze(dir).warns("clocks_apart"));
  CHECK(blame_of("refine", dir) == near(0.71, relative(0.05)));

  move_to_other_host(dir + "/rank-1", 70 * kMillisecond);
  const Analysis summary = analyze(dir);
  CHECK(summary.warns("clocks_apart"));
  CHECK(summary.facts.text("findings_outcome") == "cannot_tell");
  CHECK(blame_of("refine", dir) == 0);
  CHECK(blame_of("[unexplained]", dir) == near(0.71, relative(0.05)));
}

TEST_CASE("the holder of a mutex is blamed, whether it sleeps or computes" * doctest::test_suite("alone")) {
  const Recorded recorded = record("--waits", build("holder.c") + " 1.5", {User::ordinary});
  const Analysis blame = analyze("top --metric blame " + recorded.dir);
  // A wait on a busy machine also holds the time until its thread gets a core, which nobody is blamed for.
  const double unexplained = blame.sum("[unexplained]");
  for (const std::string holder : {"checkpoint", "rehash"}) {
    CHECK(blame.sum(holder, "total") == near(recorded.printed(holder), kBlameError + shortfall(unexplained)));
    CHECK(blame.sum(holder, "total") > 2 * unexplained);
  }
  CHECK(analyze(recorded.dir).first_finding() == "lock checkpoint");
}

TEST_CASE("a stored recording of format version 2 keeps its lock blame") {
  // `holder 0.5`, with --waits
  const Analysis summary = analyze(stored_result("format-2-holder"));
  CHECK(summary.verdict != "truncated");
  CHECK(summary.first_finding() == "lock checkpoint");
}

TEST_CASE("--spin makes a function a wait, and refuses a name that does not exist") {
  const std::string dir = record("", build("spinner.c")).dir;
  CHECK(blame_of("produce", dir) == 0);
  CHECK(blame_of("produce", "--spin 'await*' " + dir) > 0.4);
  CHECK(analyze("top --metric wall --spin await_flag " + dir).sum("await_flag") == 0);
  CHECK(analyze("top --metric wall " + dir).sum("await_flag") > 0.1);
  CHECK_HAS(run(analyze_command() + "--spin await_flog " + dir).err, "no function");
}

TEST_CASE("threads that are bound to one core are found, and the core count follows taskset" *
          doctest::test_suite("alone")) {
  need("taskset -c 0 true && test $(nproc) -gt 1", "there is no second core to be kept from");
  const std::string team = build("team.c", "-fopenmp") + " 100 0.3";
  for (const std::string binding : {"taskset -c 0 env", "env OMP_PLACES={0} OMP_PROC_BIND=true"}) {
    CAPTURE(binding);
    const Analysis summary =
        analyze(record("", fmt::format("{} OMP_NUM_THREADS=2 {}", binding, team), {User::ordinary}).dir);
    CHECK(summary.facts.number("cores") == 1);
    CHECK_HAS(summary.first_finding(), "shared_cores");
    CHECK_HAS(summary.out, "2 threads take turns on 1 core");
  }
}

TEST_CASE("a parallel loop beside a rival is preempted, not serial" * doctest::test_suite("alone")) {
  need("taskset -c 0,1 true", "the test needs cores 0 and 1");
  const std::string program = build_serial();
  const Process rival("exec taskset -c 1 " + build("burn.c") + " 100");
  const Analysis summary = analyze(
      record("", "taskset -c 0,1 env OMP_NUM_THREADS=2 OMP_PROC_BIND=true " + program + " fixed").dir);
  rival.signal(SIGKILL);
  REQUIRE_MESSAGE(!summary.findings.empty(), summary.out);
  CHECK_MESSAGE(summary.findings.front().text("kind") == "preempted", summary.out);
  CHECK(summary.facts.text("serial_bottleneck") == "(absent)");
}

TEST_CASE("a build of programs with one thread each has no serial bottleneck") {
  const std::string burn = build("burn.c");
  const Analysis summary =
      analyze(record("", fmt::format("sh -c '{0} 0.3 & {0} 0.3 & {0} 0.3; wait; {0} 0.3'", burn)).dir);
  CHECK(summary.first_finding() == "none");
  CHECK(summary.facts.text("serial_bottleneck") == "(absent)");
}

TEST_CASE("odd shapes of parallel programs get the right finding" * doctest::test_suite("alone")) {
  const std::string program = build("shapes.c", "-fopenmp");
  const std::string passive = "env OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive ";
  const auto summary_of = [&](const std::string& shape) {
    return analyze(record("", passive + program + " " + shape).dir);
  };
  CHECK(summary_of("one_region").first_finding() == "imbalance burn");
  CHECK(summary_of("tail_call").first_finding() == "serial burn");
  CHECK(summary_of("fork").first_finding() == "serial prepare");
  CHECK_HAS(summary_of("blocked_worker").out, "none of their team is seen to work");

  const std::string two_programs = fmt::format("{0}sh -c '{1} even; {1} other_even'", passive, program);
  CHECK(analyze("imbalance " + record("", two_programs).dir).rows.at(0).number("lost") < 0.04);
}

TEST_CASE("a finding does not hide another loss that has no culprit" * doctest::test_suite("alone")) {
  const std::string program = build("shapes.c", "-fopenmp");
  const std::string passive = "env OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive ";
  const Analysis summary = analyze(record("", passive + program + " serial_then_blocked").dir);
  CHECK(summary.first_finding() == "serial prepare");
  CHECK_HAS(summary.out, "none of their team is seen to work");
}

TEST_CASE("a thread of which thinning has left only blame for a lock is read") {
  // Short threads hold a mutex inside parallel regions. It was recorded with --waits, and thinned.
  const Analysis summary = analyze(stored_result("format-2-thinned-locks"));
  CHECK_HAS(summary.message("limit_reached"), "thinned");
  CHECK(blame_of("", stored_result("format-2-thinned-locks")) > 0);
}

TEST_CASE("with too few samples, or too many lost, the findings cannot tell") {
  const std::string team = "env OMP_NUM_THREADS=2 " + build("team.c", "-fopenmp");
  const std::string compile = "g++ -std=c++20 -fsyntax-only " CANDOR_SOURCE_DIR "/tests/bench/compile_me.cpp";
  for (const std::string& dir :
       {record("", team + " 10 0.01").dir, record("--rate 5k --max-raw 64K --on-limit stop", compile).dir}) {
    const Analysis summary = analyze(dir);
    CHECK_MESSAGE(summary.facts.text("findings_outcome") == "cannot_tell", summary.out);
    CHECK(!contains(summary.out, "No findings"));
    CHECK_HAS(analyze("serial " + dir).out, "Cannot tell");
  }
}

TEST_CASE("wall time that ranks share in long slots says so") {
  CHECK(!analyze(generate(2, 1, 200)).warns("wall_coarsened"));
  CHECK_HAS(
      analyze(record_job("--rate 100", build_with_mpi("late.c") + " turns 1").dir).message("wall_coarsened"),
      "slots of");
}

}  // namespace
}  // namespace candor::testing
