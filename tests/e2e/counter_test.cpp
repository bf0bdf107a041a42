// Counters, old kernels, and --probe. Software events stand in for hardware ones; tests/slow has an emulated
// PMU.
#include <fmt/format.h>
#include <sys/syscall.h>

#include <csignal>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

How as_linux_4_4() {
  return {User::ordinary, [shim = build("faults/old_kernel.c", "-shared -fPIC")] {
            setenv("LD_PRELOAD", shim.c_str(), 1);
            deny_system_call(SYS_statx, ENOSYS);
            for (int number = SYS_pidfd_send_signal; number < 480; ++number) deny_system_call(number, ENOSYS);
          }};
}

TEST_CASE("events are counted by function, with or without group reads") {
  need_perf_events();
  const std::string program = build("touch_pages.c");
  for (const How& how : {How{User::ordinary}, as_linux_4_4()})
    for (const std::string options :
         {"-e page-faults,minor-faults --period 100", "-e faults -e minor-faults"}) {
      CAPTURE(options);
      const Recorded recorded = record(options, program, how);
      const Analysis top = analyze("top --no-inline " + recorded.dir);
      CHECK(top.first() == "compute");
      CHECK(analyze("check " + recorded.dir).status == 0);
      for (const std::string event : {"page-faults", "minor-faults"}) {
        CHECK(top.sum("few", event) == near(5000, relative(0.06)));
        CHECK(top.sum("many", event) == near(15000, relative(0.03)));
      }
      CHECK(analyze("top --no-inline --metric page-faults " + recorded.dir).first() == "many");
    }
}

TEST_CASE("a clock can lead the events") {
  need_perf_events();
  const Recorded recorded = record("-e cpu-clock,page-faults --period 500000", build("touch_pages.c"));
  const Analysis top = analyze("top " + recorded.dir);
  CHECK(top.sum("compute") == near(0.5, relative(0.1) + shortfall(unsampled(recorded.dir))));
  CHECK(top.sum("compute") / top.sum("compute", "samples") == near(0.0005, relative(0.07)));
  CHECK(top.sum("", "page-faults") == near(20000, relative(0.05)));
}

TEST_CASE("no event gives an empty column without a word") {
  need_perf_events();
  const std::string program = build("touch_pages.c");
  const Analysis silent = analyze("check " + record("-e page-faults,emulation-faults", program).dir);
  CHECK(silent.status == 3);
  CHECK_HAS(silent.message("event_silent"), "emulation-faults");
  CHECK_HAS(analyze(record("-e page-faults --period 1M", program).dir).message("unsampled_events"),
            "samples hold 0");

  const Recorded unknown = record("-e cylces", "echo started");
  CHECK(unknown.status == 125);
  CHECK_HAS(unknown.err, "cylces");
  // Whatever --probe says about an event, recording agrees.
  const bool available = contains(sh(collect_command() + "--probe --format json | tr -d ' \\n'"),
                                  R"("cycles":{"available":true)");
  const Recorded cycles = record("-e cycles", "echo started");
  CHECK(cycles.status == (available ? 0 : 125));
  CHECK(cycles.out.empty() != available);
  if (!available) CHECK_HAS(cycles.err, "cannot count cycles: this machine");
}

TEST_CASE("an old kernel records, and its loss at the end of a run still shows") {
  need_perf_events();
  const How how = as_linux_4_4();
  const std::string burn = build("burn.c");
  CHECK_HAS(run(collect_command() + "--probe", how).out, "needs Linux 6.0");
  CHECK(analyze("check " + record("", burn, how).dir).status == 0);

  const std::string dir = scratch("result");
  const std::string gate = scratch("gate");
  sh("mkfifo " + gate);
  const std::string pid_file = scratch("pid");
  Process process(fmt::format("exec {}-o {} -- sh -c 'printf $$ >{}; echo up; read go <{}; exec {} 1'",
                              collect_command(), dir, pid_file, gate, burn),
                  how);
  process.await("up");
  process.signal(SIGSTOP);
  sh("echo >" + gate);
  process.await("burn");
  // A program that is still ending would give the kernel a last chance to write how much was lost.
  const std::string stat = fmt::format("/proc/{}/stat", contents(pid_file));
  REQUIRE(eventually([&] { return !path_exists(stat) || contains(contents(stat), ") Z "); }));
  process.signal(SIGCONT);
  process.wait();
  CHECK(analyze(dir).warns("kernel_lost"));
  CHECK(analyze("check --allow-loss 100% " + dir).status == 3);
}

TEST_CASE("--probe says what is denied, and how to get it") {
  const Outcome probe = run(collect_command() + "--probe", {.prepare = deny_perf_events});
  CHECK(probe.status == 0);
  CHECK_HAS(probe.out, "no: perf events are denied");
  CHECK_HAS(probe.out, "ptrace             yes");
}

}  // namespace
}  // namespace candor::testing
