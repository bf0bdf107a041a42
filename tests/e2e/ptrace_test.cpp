// The sampler for machines that deny perf events, and attaching with either sampler.
#include <fmt/format.h>

#include <csignal>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

const How kLockedDown{User::ordinary, deny_perf_events};

TEST_CASE("without perf events, libraries still get their true share" * doctest::test_suite("alone")) {
  const Recorded recorded = record("--rate 500", build_phases() + " 2.5", kLockedDown);
  check_library_shares(recorded, 0.015);
  const Analysis check = analyze("check " + recorded.dir);
  CHECK(check.status == 0);
  CHECK_HAS(check.message("fallback_sampler"), "perf_event_open");
  CHECK(record("--sampler perf", "true", kLockedDown).status == 125);
  CHECK_HAS(record("-e cycles", "true", kLockedDown).err, "cannot count cycles");
}

TEST_CASE("ptrace gives frequent system calls their true share, or says that it cannot" *
          doctest::test_suite("alone")) {
  const std::string program = build("frequent_calls.c");
  for (const std::string rounds : {" 1000", " 30000"}) {
    const Recorded recorded = record("", program + rounds, kLockedDown);
    const Analysis top = analyze("top --by module " + recorded.dir);
    const double excess = top.sum("libc") - recorded.printed("system");
    CHECK_MESSAGE((top.warns("sampling_skid") ? excess > 0.1 : excess < 0.35), top.out);
  }
}

TEST_CASE("ptrace stacks are exact at any depth, however fast the callers change") {
  const std::string deep = build_deep();
  for (const std::string shape : {" 5 1000000 1", " 2100 100 1", " 15 16000 1 0.0002"}) {
    const Recorded recorded = record("", deep + shape, kLockedDown);
    const Analysis summary = analyze(recorded.dir);
    CHECK(summary.exact >= 0.99 * summary.samples);
    const Stacks stacks(recorded.dir);
    CHECK(stacks.share({"main"}) > 0.97);
    CHECK(stacks.share({"from_left", "right_leaf"}) + stacks.share({"from_right", "left_leaf"}) == 0);
  }
}

TEST_CASE("ptrace follows threads, fork and exec, and the audit adds up") {
  const Recorded recorded = record(
      "",
      fmt::format(
          "bash -c 'TIMEFORMAT=\"user %U\nsystem %S\"; time {{ {} 2 200000000 & {}; wait; }}; exit 3' 2>&1",
          build("steady.c"), build("brief.c")),
      kLockedDown);
  CHECK(recorded.status == 3);
  const Analysis top = analyze("top " + recorded.dir);
  CHECK(top.sum() == near(recorded.printed("user") + recorded.printed("system"), relative(0.05)));
  CHECK(top.sum("long_task", "total") == near(1, relative(0.03) + edge_noise(1, 125)));
  CHECK(top.sum("descend") > 0.1);
  CHECK_HAS(top.message("unsampled_cpu"), "short threads");
}

TEST_CASE("a program does not notice the ptrace sampler") {
  need("test $(uname -m) = x86_64", "only x86-64 can restart every call");
  const Recorded recorded = record("--rate 5000", build("faults/undisturbed.c"), kLockedDown);
  CHECK(recorded.printed("interrupted") == 0);
  CHECK(recorded.printed("cut_short") == 0);
  CHECK(recorded.printed("megabytes") == 600);
  CHECK(recorded.printed("handled") == 600);
  CHECK(analyze(recorded.dir).samples > 200);
}

TEST_CASE("job control and clean-up work under ptrace") {
  const std::string burn = build("burn.c");
  const std::string dir = scratch("result");
  Process process(
      fmt::format("exec {}-o {} -- sh -c '{} 100 & echo pid $!; wait'", collect_command(), dir, burn),
      kLockedDown);
  const std::string pid = std::to_string(std::stoi(process.await("\n").substr(4)));
  const auto runs = [&] {
    const std::string before = contents("/proc/" + pid + "/stat");
    sleep_for(100 * kMillisecond);
    return contents("/proc/" + pid + "/stat") != before;
  };
  sh("kill -STOP " + pid);
  CHECK(eventually([&] { return !runs(); }));
  sh("kill -CONT " + pid);
  CHECK(eventually(runs));

  process.signal(SIGSTOP);
  sleep_for(1500 * kMillisecond);
  process.signal(SIGCONT);
  sleep_for(600 * kMillisecond);
  process.signal(SIGKILL);
  CHECK(eventually([&] { return processes_with(burn).empty(); }, 2 * kSecond));
  CHECK(analyze(dir).warns("collector_died"));
}

TEST_CASE("wall time and waits work under ptrace" * doctest::test_suite("alone")) {
  need("test $(nproc) -ge 2", "it needs two cores");
  const Recorded serial = record("", "env OMP_NUM_THREADS=2 " + build("serial.c", "-fopenmp"), kLockedDown);
  const Analysis wall = analyze("--metric wall " + serial.dir);
  CHECK(wall.facts.text("serial_bottleneck") == "assemble");
  CHECK(wall.sum("assemble") == near(serial.printed("assemble"), relative(0.2)));

  const Recorded recorded = record("--waits", build("waits.c"), kLockedDown);
  const Analysis waits = analyze("top --metric wait " + recorded.dir);
  for (const std::string step : {"nap", "take_lock"})
    CHECK(waits.sum(step, "total") == near(recorded.printed(step), relative(0.05)));
}

TEST_CASE("attaching records every thread, and leaves the process unharmed") {
  need_perf_events();
  need("test $(id -u) = 0 -o \"$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null)\" != 1",
       "Yama forbids attaching");
  const std::string steady = build("steady.c");
  Process target("exec " + steady + " 3 900000000000");
  REQUIRE(eventually([&] { return list_folder(fmt::format("/proc/{}/task", target.pid())).size() == 4; }));
  for (const std::string sampler : {"perf", "ptrace"}) {
    CAPTURE(sampler);
    const std::string dir = scratch("result");
    const std::string attach = fmt::format("exec {}--sampler {} --waits --overwrite -o {} --pid {}",
                                           collect_command(), sampler, dir, target.pid());
    sh(attach + " --duration 600ms");
    CHECK(Stacks(dir).share({"run", "descend"}) > 0.95);
    CHECK(analyze("sql " + dir + " 'SELECT count(DISTINCT tid) AS n FROM sample_details WHERE cpu > 0'")
              .rows.at(0)
              .number("n") == 3);
    CHECK(analyze("top --metric wait " + dir).sum("main", "total") > 0.5);
    CHECK(analyze("check " + dir).status == 0);

    for (const int number : {SIGINT, SIGKILL}) {
      sh("rm -r " + dir);
      Process collector(attach);
      // A chunk shows that it has attached, and handles signals.
      REQUIRE(eventually([&] { return !list_folder(dir + "/raw").empty(); }));
      collector.signal(number);
      CHECK(collector.wait().status == (number == SIGINT ? 0 : 128 + SIGKILL));
      const auto status = [&] { return contents(fmt::format("/proc/{}/status", target.pid())); };
      CHECK_HAS(status(), "TracerPid:\t0");
      CHECK(eventually([&] { return contains(status(), "S (sleeping)"); }));
    }
  }
  const std::string refused = collect_command() + "-o " + scratch("result") + " --pid ";
  if (users().size() > 1)
    CHECK_HAS(run(refused + std::to_string(target.pid()), {User::ordinary}).err, "another user");
  CHECK_HAS(run(refused + "2147483647").err, "there is no process");
}

}  // namespace
}  // namespace candor::testing
