// `diff`, `check --baseline`, and the nightly recipe.
#include <fmt/format.h>

#include "schemas/base/text.h"
#include "schemas/format/metadata.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

std::string duties(const std::string& seconds, const std::string& options = "",
                   const std::string& flags = "") {
  return record(options, build("duties.c", flags) + " " + seconds).dir;
}

Analysis gate(const std::string& now, const std::string& baseline, const std::string& options = "") {
  return analyze(fmt::format("check {} --baseline {} {}", now, baseline, options));
}

/// The names of the checks that failed, each followed by a space.
std::string failures(const Analysis& checked) {
  std::string names;
  for (const Row& row : checked.rows)
    if (row.text("status") == "fail") names += row.text("name") + " ";
  return names;
}

/// Replaces what was measured of the machine's own speed.
void set_pace(const std::string& dir, float pace) {
  edit_manifest(dir, [&](Manifest& manifest) {
    CHECK(manifest.pace > 100);
    manifest.pace = pace;
    manifest.cpu.stolen = 0;
  });
}

TEST_CASE("diff matches across builds and clones, and has both sides' completeness") {
  const std::string before = duties("0.4 0.5", "--rate 4000", "-DFIRST='\"first.constprop.0\"'");
  const std::string after = duties("0.8 0.4", "--rate 4000", "-DFIRST='\"first.constprop.7\"' -O1");
  for (const std::string& dir : {before, after}) set_pace(dir, 1000);
  const std::string both = fmt::format("diff {} --baseline {} ", after, before);
  const Analysis diff = analyze(both + "--fold-system");
  CHECK(diff.first() == "first");
  const Tolerance missed = absolute(unsampled(before) + unsampled(after));
  CHECK(diff.sum("first", "change") == near(0.4, relative(0.04) + missed));
  CHECK(diff.sum("first", "baseline") == near(0.4, relative(0.04) + shortfall(unsampled(before))));
  CHECK(diff.sum("first", "change_share") ==
        near(diff.sum("first", "change") / diff.sum("first", "baseline"), relative(1e-6)));
  for (const std::string title : {"Change %", "CPU noise", "Wall noise"})
    CHECK_HAS(sh(analyze_command() + both), title);
  CHECK(diff.sum("first", "noise") == near(0.1 * diff.sum("first", "baseline"), relative(1e-6)));
  // Each run may be off by 2% of its own time, which is much of so small a change.
  CHECK(diff.sum("second", "change") == near(-0.1, absolute(0.02 * (0.5 + 0.4)) + missed));
  CHECK(analyze(both + "--by module --fold-system").rows.at(0).number("change") ==
        near(0.3, absolute(0.02 * (0.9 + 1.2)) + missed));
  CHECK(analyze(both + "--by region").first() == "[no region]");

  sh(fmt::format("truncate -s -20 {}/raw/*", before));
  CHECK_HAS(sh(analyze_command() + both), "chunk_damaged");
  CHECK_HAS(sh(analyze_command() + both + "--format json"), "chunk_damaged");
  CHECK(run(analyze_command() + both + "--fail-on-truncation").status == 3);
  CHECK(failures(analyze("check --allow chunk_damaged --fail-on-truncation " + before)) == "truncated ");
}

TEST_CASE("the gate fails what has grown, and passes what has shrunk" * doctest::test_suite("alone")) {
  const std::string fast = duties("0.3 0.3");
  const std::string slow = duties("0.3 1.2");
  const std::string junit = scratch("junit.xml");
  const Analysis worse = gate(slow, fast, "--junit " + junit);
  CHECK(worse.status == 1);
  CHECK(worse.first() == "second");
  CHECK_HAS(failures(worse), "[total cpu]");
  CHECK_HAS(
      sh(fmt::format("python3 -c 'import sys, xml.etree.ElementTree as e; print(*(c.get(\"name\") for c in "
                     "e.parse(sys.argv[1]).iterfind(\".//testcase[failure]\")))' {}",
                     junit)),
      "second");
  const Outcome text =
      run(fmt::format("{}check {} --baseline {} --format markdown", analyze_command(), slow, fast));
  CHECK_HAS(text.out, "| second | fail |");
  CHECK_HAS(text.out, "noise floor");
  CHECK(gate(slow, fast, "--max-regression 900%").status == 0);
  CHECK(gate(fast, slow, "--max-regression 25%").status == 0);
  CHECK(gate(fast, fast).status == 0);
  CHECK(gate(slow, slow, "--baseline " + fast).status == 1);
  for (const std::string& blind : {fast, slow + " --to 0.6", slow + " --process duties"})
    CHECK_HAS(run(fmt::format("{}check {} --baseline {}", analyze_command(), blind, fast)).out, "blind_spot");
  // One run, however often it is named, says nothing about the noise.
  CHECK_HAS(
      sh(fmt::format("{0}check {1} --baseline {1} --baseline {1} --baseline {1}", analyze_command(), fast)),
      "noise floor");

  CHECK(run(fmt::format("{}check {} --baseline /nonexistent --junit {}", analyze_command(), fast, junit))
            .status == 2);
  CHECK_HAS(sh("cat " + junit), "<error");
}

/// The gate's status for made-up runs of so many milliseconds, which have no chance in them.
int status_of(int now_ms, const std::vector<int>& baselines_ms, const std::string& options = "") {
  std::string arguments = fmt::format("check {} {}", generate(0, 1, now_ms), options);
  for (const int ms : baselines_ms) arguments += " --baseline " + generate(0, 1, ms);
  return analyze(arguments).status;
}

TEST_CASE("the gate fails growth only beyond both the threshold and the noise") {
  // All functions grow alike, so the first 15% could be the machine's.
  CHECK(status_of(24'100, {20'000, 20'000, 20'000}) == 0);
  CHECK(status_of(24'300, {20'000, 20'000, 20'000}) == 1);
  // The threshold is a share of the baseline, not of the run.
  CHECK(status_of(27'500, {20'000}, "--max-regression 20%") == 0);
  CHECK(status_of(27'700, {20'000}, "--max-regression 20%") == 1);
  // Two baselines that differ allow as much.
  CHECK(status_of(25'000, {17'000, 23'000}) == 0);
  CHECK(status_of(26'500, {17'000, 23'000}) == 1);
  // 385 samples resolve 5%.
  CHECK(status_of(385, {385}) == 0);
  CHECK(status_of(384, {385}) == 3);
}

TEST_CASE("an outcome that is in doubt is INCONCLUSIVE in every format, with what would settle it") {
  const std::string junit = scratch("junit.xml");
  const std::string one = fmt::format("check {} --baseline {} ", generate(0, 1, 5000), generate(0, 1, 5000));
  const Analysis doubtful = analyze(one + "--junit " + junit);
  CHECK(doubtful.status == 0);
  CHECK(doubtful.facts.text("outcome") == "inconclusive");
  CHECK_HAS(contents(junit), "<skipped message=\"INCONCLUSIVE");
  const std::string text = sh(analyze_command() + one + "--format markdown");
  CHECK_HAS(text, "INCONCLUSIVE");
  CHECK_HAS(text, "at least 3 baselines");
  CHECK(!contains(text, "PASS"));
  CHECK(analyze(one + "--fail-on inconclusive --junit " + junit).status == 3);
  CHECK_HAS(contents(junit), "<failure message=\"INCONCLUSIVE");

  const std::string three = fmt::format("{} --baseline {} --baseline {} --fail-on inconclusive", one,
                                        generate(0, 1, 5000), generate(0, 1, 5000));
  CHECK(analyze(three).facts.text("outcome") == "pass");
  CHECK(analyze("check " + stored_result("format-2-thinned-locks")).facts.text("outcome") == "untrusted");
}

TEST_CASE("on a drifting machine, the gate names a slower function and a lost pragma" *
          doctest::test_suite("alone")) {
  need_perf_events();
  need("test $(nproc) -gt 1", "a lost pragma shows only on two cores");
  const std::string paced = build("paced.c", "-fopenmp -DSTEPS=12");
  const auto night = [&](const std::string& arguments) {
    return record("--rate 2000", paced + " " + arguments).dir;
  };
  // With five, the noise seldom comes out large by chance.
  std::string baselines;
  for (const std::string pace : {"1", "1.07", "0.95", "1.04", "0.92"})
    baselines += " --baseline " + night(pace);
  for (const auto& [arguments, culprit] : {std::pair("0.95 1.35", "eos"), {"1.1 1 serial", "assemble"}}) {
    const Analysis checked = analyze("check " + night(arguments) + baselines);
    CHECK_MESSAGE(checked.facts.text("outcome") == "regression", checked.out);
    CHECK(checked.first() == culprit);
  }
}

TEST_CASE("a run that cannot be trusted is not called slower") {
  const std::string slow = generate(2, 1, 2000);
  const std::string fast = generate(2, 1, 1000);
  CHECK(gate(slow, fast).status == 1);
  sh("truncate -s -20 " + fast + "/rank-1/raw/*");
  CHECK(gate(slow, fast).status == 3);
}

TEST_CASE("--allow-loss bounds all losses together, and not each alone") {
  const std::string dir = generate(0, 1, 2000);
  edit_manifest(dir, [&](Manifest& manifest) {
    // Beside 2,000 samples of a millisecond, each of the two losses is 4.5% of the CPU time.
    constexpr uint64_t kLostSamples = 100;
    constexpr Nanos kLostCpu = kLostSamples * kMillisecond;
    for (const Cause cause : {Cause::kernel_lost, Cause::collector_stalled}) {
      manifest.losses.push_back({cause, kLostSamples, kLostCpu, 0, manifest.end});
      manifest.cpu.clock += kLostCpu;
      manifest.cpu.user += kLostCpu;
    }
  });
  CHECK(analyze("check --allow-loss 7% " + dir).status == 3);
  CHECK(analyze("check --allow-loss 11% " + dir).status == 0);
  CHECK(analyze("check --allow-loss 7% --allow kernel_lost " + dir).status == 0);
}

TEST_CASE("time that a hypervisor took from the program is noted, and fails the gate only on request") {
  // The program has 2 s of CPU time.
  const auto with_steal_time = [](Nanos of_machine, Nanos of_program) {
    const std::string dir = generate(0, 1, 2000);
    edit_manifest(dir, [&](Manifest& manifest) {
      manifest.cpu = {.clock = 2 * kSecond + of_program, .user = 2 * kSecond, .stolen = of_machine};
    });
    return dir;
  };
  const std::string robbed = with_steal_time(kSecond, 300 * kMillisecond);
  CHECK_HAS(analyze(robbed).message("time_stolen"), "0.30 s");
  CHECK(analyze("check " + robbed).status == 0);
  CHECK(analyze("check --fail-on time_stolen " + robbed).status == 3);
  CHECK(!analyze(with_steal_time(kSecond, 80 * kMillisecond)).warns("time_stolen"));
  CHECK(!analyze(with_steal_time(0, 300 * kMillisecond)).warns("time_stolen"));
}

TEST_CASE("a few ticks of stolen time are not noted, however short the run") {
  const auto is_noted = [](Nanos stolen) {
    constexpr Nanos kCpuTime = 200 * kMillisecond;
    const std::string dir = generate(0, 1, 200);
    edit_manifest(dir, [&](Manifest& manifest) {
      manifest.cpu = {.clock = kCpuTime + stolen, .user = kCpuTime, .stolen = stolen};
    });
    return analyze(dir).warns("time_stolen");
  };
  CHECK(!is_noted(40 * kMillisecond));
  CHECK(is_noted(50 * kMillisecond));
}

TEST_CASE("a slower machine excuses growth, up to a bound, and says so") {
  const std::string before = duties("0.3 0.3");
  const std::string after = duties("0.3 0.3");
  const std::string diff = fmt::format("diff {} --baseline {} --fold-system", after, before);
  set_pace(before, 1000);
  const std::tuple<float, double, const char*> cases[] = {
      {1090, 0.18, "9.0% slower"}, {3000, 0.25, "at least 25.0%"}, {900, 0.1, "10.0% less time"}};
  for (const auto& [pace, noise, words] : cases) {
    set_pace(after, pace);
    const Analysis compared = analyze(diff);
    CHECK(compared.sum("first", "noise") / compared.sum("first", "baseline") >= noise - 0.001);
    CHECK(compared.sum("first", "noise") / compared.sum("first", "baseline") < 0.26);
    CHECK_HAS(sh(analyze_command() + diff), words);
  }
}

TEST_CASE("the noise of an event is that of its few samples") {
  need_perf_events();
  const auto faults = [] { return record("-e page-faults --period 10", "true").dir; };
  const Analysis diff =
      analyze(fmt::format("diff {} --baseline {} --metric page-faults", faults(), faults()));
  REQUIRE(diff.sum() > 0);
  for (const Row& row : diff.rows)
    if (row.number("self") == 10) CHECK(row.number("noise") > 10);
}

TEST_CASE("the gate refuses runs that cannot be compared") {
  need_perf_events();
  const std::string plain = duties("0.3 0.3");
  const auto refused_for = [&](const std::string& other, const std::string& reason) {
    for (const Analysis& checked : {gate(plain, other), gate(other, plain)}) {
      CHECK(checked.status == 3);
      CHECK_HAS(failures(checked), reason);
    }
  };
  refused_for(duties("0.05 0.05"), "too_few_samples");
  refused_for(duties("0.3 0.3", "", "-s"), "too_few_names");
  refused_for(duties("0.3 0.3", "--duration 0.5"), "different_window");
  refused_for(duties("0.3 0.3", "--sampler ptrace"), "different_event");
  refused_for(generate(2, 1, 1000), "different_ranks");
  refused_for(generate(0, 999, 1000), "different_cores");
  refused_for(record("", fmt::format("sh -c '{} 0.3 0.3; exit 1'", build("duties.c"))).dir, "target_failed");
}

TEST_CASE("the nightly recipe works in a container" * doctest::test_suite("alone")) {
  const std::string container = "unshare --map-current-user --pid --fork --mount-proc ";
  const How locked_down{User::ordinary, deny_perf_events};
  if (run(container + "true", locked_down).status != 0) skip("an ordinary user cannot make a PID namespace");
  const std::string job = scratch_folder("job");
  sh(fmt::format(
      "cd {} && awk '/^```sh/ {{ file = \"step\" ++n; next }} /^```/ {{ file = \"\" }} file {{ print "
      "> file }}' {}",
      job, shell_word(CANDOR_SOURCE_DIR "/docs/nightly.md")));
  const auto night = [&](const std::string& seconds, const std::string& flags) {
    const std::string program = scratch("program");
    sh(fmt::format("cp {} {}", build("duties.c", flags), program));
    write_file(job + "/app", fmt::format("#!/bin/sh\nexec {} {}\n", program, seconds));
    const std::string start = fmt::format("cd {} && PATH=$(dirname {}):$(dirname {}):$PATH {}sh ", job,
                                          collect_command(), analyze_command(), container);
    sh(fmt::format("chmod a+rwx {0} {0}/app", job));
    const Outcome recorded = run(start + "step1", locked_down);
    REQUIRE_MESSAGE(recorded.status == 0, recorded.err);
    const int status = run(start + "step2", locked_down).status;
    sh(fmt::format("rm {} && find {} -name index.sqlite -delete", program, job));
    return status;
  };
  // Each night needs 385 samples, and ptrace takes 125 a second. They weigh unequally, so they count as about
  // 100.
  CHECK(night("3 3", "-O1") == 0);
  CHECK(night("2.7 2.8", "-O2") == 0);
  CHECK(night("2.7 5.4", "-O3") == 1);
  CHECK_HAS(sh("cat " + job + "/candor.md"), "fallback_sampler");
  CHECK_HAS(sh("grep -m1 '| fail' " + job + "/candor.md"), "| second |");
  CHECK_HAS(sh("cat " + job + "/candor.xml"), "<failure");
  CHECK_HAS(sh("head -c 20000 " + job + "/candor.html"), "Baseline history/");
  CHECK(sh("ls " + job + "/history | wc -l") == "2\n");
}

}  // namespace
}  // namespace candor::testing
