// `collect --trace cuda`: against a stand-in for CUDA and CUPTI, and on a GPU where there is one.
#include <fmt/format.h>

#include <algorithm>

#include "schemas/base/text.h"
#include "tests/support/python.h"
#include "tests/support/tracing.h"

namespace candor::testing {
namespace {

double gpu_sum(const std::string& dir, const std::string& what, const std::string& condition) {
  return analyze(fmt::format("sql {} \"SELECT total({}) AS self FROM gpu WHERE {}\"", dir, what, condition))
      .sum();
}

/// `rounds` is as for `launches callers`.
void check_callers(const Recorded& recorded, int rounds) {
  const Analysis top = analyze("top --metric gpu " + recorded.dir);
  CHECK_MESSAGE(top.verdict != "truncated", top.out);
  CHECK(top.first() == "relax(long)");
  CHECK(top.sum("relax", "count") == 20 * rounds + 1);
  CHECK(top.facts.number("launch_stacks_exact") == 20 * rounds + 1);
  for (const std::string caller : {"left", "right"})
    CHECK(top.sum(caller, "total") == near(recorded.printed(caller), relative(0.03)));
  CHECK(top.sum("main", "total") == near(top.sum(), rounding));
  CHECK_FALSE(contains(top.out, "candor-trace"));
  CHECK_FALSE(contains(top.out, "libcupti"));
}

TEST_CASE("GPU time goes to the deep stacks that launched it" * doctest::test_suite("sleepy")) {
  const std::string program = build_with_cuda_stand_in();
  check_callers(record("--trace cuda", program + " callers 10 1000", {User::ordinary}), 10);
  check_callers(record("--trace cuda", "env STAND_IN=two_numbers " + program + " callers 10 1000"), 10);
}

TEST_CASE("on a real GPU, callers have their times, at little cost" * doctest::test_suite("alone")) {
  need("nvidia-smi -L", "there is no GPU");
  need_programs("nvcc");
  const std::string program = scratch("launches");
  sh(fmt::format("nvcc -O2 -g -arch=native -x cu -I {} -I {} {} -o {}", workload(""),
                 shell_word(CANDOR_SOURCE_DIR "/collector/sdk"), workload("trace/launches.cpp"), program));
  check_callers(record("--trace cuda", program + " callers 50 1000"), 50);

  const std::string fast = program + " callers 1000 50";  // 10,000 launches a second
  std::vector<double> ratios;
  while (ratios.size() < 5)
    ratios.push_back(record("--trace cuda", fast).printed("elapsed") / run(fast).printed("elapsed"));
  std::ranges::sort(ratios);
  MESSAGE("slowdown ", ratios[2]);
  CHECK(ratios[2] <= 1.05);
}

TEST_CASE(
    "copies, streams, graphs and pauses are on the GPU's tracks, and the summary says why it was idle") {
  need_perf_events();
  const Recorded recorded = record("--trace cuda", build_with_cuda_stand_in() + " tour", {User::ordinary});
  const std::string& dir = recorded.dir;
  const Analysis top = analyze("top --metric gpu " + dir);
  CHECK_MESSAGE(top.verdict != "truncated", top.out);
  CHECK(top.sum("relax", "count") == 2 + 6);
  CHECK(top.sum("replay", "total") == near(0.006, rounding));
  CHECK(analyze("top --metric gpu --region overlap " + dir).sum() == near(0.6, rounding));
  CHECK_HAS(analyze("top --metric gpu --my-code --by line " + dir).first(), "launches.cpp:");
  for (const std::string copy : {"[memset]", "[copy host to device]", "[copy between devices]"})
    CHECK(gpu_sum(dir, "bytes",
                  "device = 1 AND stream = 8 AND stack_kind = 'exact' AND name = '" + copy + "'") == 1e6);
  CHECK(gpu_sum(dir, "count", "name = '[wait for device]' AND device = 1 AND stream IS NULL") == 1);
  CHECK(gpu_sum(dir, "count", "name = '[wait for stream]' AND stream = 9") == 1);
  // The clocks agree: the kernels were launched in the region, and started at once.
  const std::string long_kernels = "kind = 'kernel' AND elapsed > 0.2";  // The wait for them can be as long.
  const std::string on_time = "start - launched < 0.05 AND launched >= (SELECT start FROM markers)";
  CHECK(gpu_sum(dir, "count", long_kernels + " AND " + on_time) == 2);

  const Analysis summary = analyze(dir);
  const double apart = gpu_sum(dir, "start * (2 * stream - 17)", long_kernels);
  CHECK(summary.facts.number("gpu_busy_share") * summary.facts.number("elapsed") ==
        near(0.3063 + apart, absolute(0.0001)));
  CHECK_FALSE(summary.warns("gpu_not_measured"));
  const std::string text = sh(analyze_command() + dir);
  const std::string idle = text.substr(text.find("while the GPU was idle"));
  CHECK_HAS(idle, "prepare");
  CHECK_HAS(sh(analyze_command() + "timeline " + dir), "GPU 1, stream 9");
  CHECK(analyze("top --metric gpu --to 0.25 " + dir).sum("relax") == 0);
  const std::string no_work = sh(analyze_command() + "--from 0.15 --to 0.25 " + dir);
  CHECK_HAS(no_work.substr(no_work.find("while the GPU was idle")), "prepare");
}

TEST_CASE("the GPU's busy share is of the time outside pauses") {
  const Recorded recorded = record("--trace cuda", build_with_cuda_stand_in() + " pause");
  CHECK(gpu_sum(recorded.dir, "count", "kind = 'kernel'") == 2);
  // Of the first kernel only what ran before the pause, and no more of the second than all
  const Analysis summary = analyze(recorded.dir);
  CHECK(summary.facts.number("gpu_busy_share") > 0.1);
  CHECK(summary.facts.number("gpu_busy_share") < 0.5);
}

TEST_CASE("graphs without records, and a CUPTI that the program has ended, are losses") {
  const std::string program = build_with_cuda_stand_in();
  for (const auto& [fault, words] : {std::pair{"stolen", "did not come"}, {"finalized", "ended CUPTI"}}) {
    const Recorded recorded = record("--trace cuda", fmt::format("env STAND_IN={} {} tour", fault, program));
    CHECK_HAS(analyze("sql " + recorded.dir + " 'SELECT detail FROM losses'").out, words);
    CHECK(analyze(recorded.dir).verdict == "truncated");
  }
}

TEST_CASE("GPU time goes to the Python function that launched it" * doctest::test_suite("sleepy")) {
  const std::string command = fmt::format("{}{} {}", python("ctypes"), python_script("launches.py"),
                                          build_with_cuda_stand_in("-shared"));
  const Recorded recorded = record("--trace cuda", command, {User::ordinary});
  const Stacks stacks("--metric gpu " + recorded.dir);
  CHECK_MESSAGE(stacks.share({"train", "forward", "launch", "relax(long)"}) == near(0.25, rounding),
                stacks.text());
  CHECK(stacks.share({"train", "backward", "launch", "relax(long)"}) == near(0.75, rounding));
}

TEST_CASE("each kernel's and caller's totals survive thinning, within --max-raw" *
          doctest::test_suite("sleepy")) {
  const Recorded recorded =
      record("--trace cuda --max-raw 64K", build_with_cuda_stand_in() + " callers 2000 10");
  const Analysis top = analyze("top --metric gpu " + recorded.dir);
  CHECK_HAS(top.message("limit_reached"), "thinned");
  CHECK_FALSE(top.warns("gpu_records_dropped"));
  CHECK(top.sum("relax", "count") == 40001);
  CHECK(top.sum("relax") == near(0.05 + 0.2 + 0.6, rounding));
  CHECK(top.sum("left", "total") == near(0.2, rounding));
  CHECK(analyze(recorded.dir).facts.number("raw_bytes") <= 64 * 1024);
}

TEST_CASE("GPU records that are dropped, taken or lost in a crash are counted" *
          doctest::test_suite("sleepy")) {
  const std::string program = build_with_cuda_stand_in();
  for (const std::string command :
       {"env STAND_IN=drops {} callers 10 100", "env STAND_IN=stolen {} callers 10 100",
        "{} callers 300 100 crash", "{} callers 10 1000 early"}) {
    CAPTURE(command);
    const Recorded recorded = record("--trace cuda", fmt::format(fmt::runtime(command), program));
    const Analysis dropped =
        analyze("sql " + recorded.dir +
                " \"SELECT sum(amount) AS self FROM losses WHERE cause = 'gpu_records_dropped'\"");
    CHECK(dropped.verdict == "truncated");
    CHECK(dropped.sum() > 0);
    CHECK(dropped.sum() < 3000);
    CHECK(dropped.sum() + gpu_sum(recorded.dir, "count", "kind = 'kernel'") ==
          (contains(command, "crash") ? 6001 : 201));
  }
}

TEST_CASE("GPU records that CUPTI says it dropped are put down to its buffers" *
          doctest::test_suite("sleepy")) {
  const Recorded recorded =
      record("--trace cuda", "env STAND_IN=drops " + build_with_cuda_stand_in() + " callers 10 100");
  const Analysis dropped =
      analyze("sql " + recorded.dir +
              " \"SELECT sum(amount) AS self FROM losses WHERE detail = 'buffers were full'\"");
  CHECK(dropped.sum() > 0);
  CHECK(dropped.sum() + gpu_sum(recorded.dir, "count", "kind = 'kernel'") == 201);
}

TEST_CASE("--duration waits for the records of the GPU work that it has seen launched" *
          doctest::test_suite("sleepy")) {
  const Recorded recorded =
      record("--trace cuda --duration 300ms", build_with_cuda_stand_in() + " callers 200 100");
  const Analysis top = analyze("top --metric gpu " + recorded.dir);
  CHECK_FALSE(top.warns("gpu_records_dropped"));
  CHECK(top.sum("relax", "count") < 4001);
}

TEST_CASE("a CUPTI that is missing, mismatched or taken leaves a cause and a CPU profile" *
          doctest::test_suite("sleepy")) {
  const std::string program = build_with_cuda_stand_in();
  for (const auto& [setting, words] : {std::pair{"CANDOR_CUPTI=/none.so", "was not found"},
                                       {"CANDOR_CUPTI=libm.so.6", "lacks cupti"},
                                       {"STAND_IN=future", "API version 150000"},
                                       {"STAND_IN=taken", "another profiler"}}) {
    const Recorded recorded = record("--trace cuda", fmt::format("env {} {} tour", setting, program));
    CHECK(recorded.status == 0);
    const Analysis summary = analyze(recorded.dir);
    CHECK(summary.verdict == "degraded");
    CHECK_HAS(summary.message("trace_unavailable"), words);
    CHECK(summary.sum("prepare") > 0.1);
    CHECK_HAS(run(analyze_command() + "top --metric gpu " + recorded.dir).err, "--trace cuda");
  }
}

}  // namespace
}  // namespace candor::testing
