// Crashes, signals, kills and leftovers.
#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>
#include <random>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

/// A collector that is running `script`.
struct Running {
  std::string dir = scratch("result");
  Process process;

  explicit Running(const std::string& script, const std::string& options = "", const std::string& before = "")
      : process(
            fmt::format("{}exec {}-o {} {} -- sh -c '{}'", before, collect_command(), dir, options, script)) {
    process.await("up");
  }
};

TEST_CASE("a target that crashes keeps its samples, and the report names the signal") {
  const std::string burn = build("burn.c");
  for (const auto& [name, number] :
       {std::pair{"SEGV", SIGSEGV}, std::pair{"ABRT", SIGABRT}, std::pair{"KILL", SIGKILL}}) {
    const Recorded recorded = record("", fmt::format("sh -c 'ulimit -c 0; {} 0.3; kill -{} $$'", burn, name));
    CHECK(recorded.status == 128 + number);
    const Analysis check = analyze("check " + recorded.dir);
    CHECK(check.status == 3);
    CHECK_HAS(check.message("target_failed"), std::string("SIG") + name);
    CHECK(analyze("top " + recorded.dir).sum("burn") > 0.25);
    CHECK(analyze("check --allow target_failed " + recorded.dir).status == 0);
  }
}

TEST_CASE("a request to end is passed on, and recorded even if the target exits with 0") {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    Running running("trap \"echo got it; exit 0\" INT TERM HUP; echo up; while :; do :; done");
    sleep_for(100 * kMillisecond);
    running.process.signal(number);
    const Outcome outcome = running.process.wait();
    CHECK(outcome.status == 0);
    CHECK_HAS(outcome.out, "got it");
    const Analysis check = analyze("check " + running.dir);
    CHECK(check.status == 3);
    CHECK(check.warns("interrupted"));
  }
}

TEST_CASE("a target that ignores the request is killed after the grace") {
  Running running("trap \"\" TERM; echo up; while :; do :; done", "--grace 500ms");
  const Nanos start = now();
  running.process.signal(SIGTERM);
  CHECK(running.process.wait().status == 128 + SIGKILL);
  CHECK(now() - start >= 500 * kMillisecond);
}

TEST_CASE("SIGTERM flushes at once, before the SIGKILL that launchers send next") {
  // A run that is killed before its first regular flush, at 0.4 s, has samples only if SIGTERM saved them.
  const std::string burn = build("burn.c");
  const auto saved_early = [&] {
    const Nanos start = now();
    Running running("trap \"\" TERM; " + burn + " 0.05; echo up; sleep 60");
    running.process.signal(SIGTERM);
    sleep_for(std::max<Nanos>(start + 350 * kMillisecond - now(), 0));
    kill(-running.process.pid(), SIGKILL);
    const bool killed_in_time = now() - start < 400 * kMillisecond;
    running.process.wait();
    const Analysis top = analyze("top " + running.dir);
    return killed_in_time && top.warns("interrupted") && top.sum("burn") > 0.03;
  };
  // A busy machine can make one attempt late, but without the flush none succeeds.
  CHECK(eventually(saved_early));
}

TEST_CASE("nohup is respected") {
  Running running("echo up; sleep 0.5; echo survived", "", "trap '' HUP; ");
  running.process.signal(SIGHUP);
  CHECK_HAS(running.process.wait().out, "survived");
  CHECK_FALSE(analyze(running.dir).warns("interrupted"));
}

TEST_CASE("Ctrl-C reaches the target once and is not escalated") {
  const std::string dir = scratch("result");
  Process process(fmt::format("exec {}--grace 100ms -o {} -- bash -c 'trap \"echo caught\" INT; echo up; "
                              "until read line; do :; done; {} 0.4'",
                              collect_command(), dir, build("burn.c")),
                  {.terminal = true});
  process.await("up");
  process.type("\x03");
  sleep_for(300 * kMillisecond);  // Well past the grace
  process.type("go on\n");
  const Outcome outcome = process.wait();
  CHECK(outcome.status == 0);
  CHECK_HAS(outcome.out, "caught");
  CHECK(outcome.out.find("caught") == outcome.out.rfind("caught"));
  const Analysis top = analyze("top " + dir);
  CHECK(top.first() == "burn");
  CHECK_FALSE(top.warns("interrupted"));
}

TEST_CASE("a killed collector leaves no process, and a result that says so") {
  const std::string burn = build("burn.c");
  std::mt19937 random(1);
  for (int round = 0; round < 6; ++round) {
    Running running(fmt::format("(setsid {0} 100 &); echo up; {0} 100", burn), "--max-raw 64K");
    const Nanos lifetime =
        round == 0 ? 2500 * kMillisecond : static_cast<Nanos>(random() % 600) * kMillisecond;
    sleep_for(lifetime);
    kill(round % 2 == 0 ? running.process.pid() : -running.process.pid(), SIGKILL);
    running.process.wait();
    CHECK(eventually([&] { return processes_with(burn).empty(); }, 2 * kSecond));
    const Analysis summary = analyze(running.dir);
    CHECK(summary.verdict == "truncated");
    CHECK(summary.warns("collector_died"));
    CHECK(summary.facts.number("elapsed") >= to_seconds(lifetime) - 1);
    CHECK(analyze("check --allow-loss 100% " + running.dir).status == 3);
  }
}

TEST_CASE("a stopped collector counts its loss, and later samples get the right names") {
  need_perf_events();
  const std::string command =
      build("faults/swap_library.c") + " " + build_library("first") + " " + build_library("second");
  for (const User user : users()) {
    const Recorded recorded = record("", command, {user});
    const Analysis top = analyze("top " + recorded.dir);
    CHECK(top.verdict == "truncated");
    CHECK_HAS(top.message("kernel_lost"), "records are gone from");
    CHECK(top.sum("second") > 0.45);
    CHECK(top.sum("second") < 0.65);
    CHECK(top.sum() == near(1.7, relative(0.1)));
  }
}

TEST_CASE("a collector that is behind leaves out outer frames, and says so") {
  need_perf_events();
  Running running("echo up; " + build_deep() + " 15 16000 1.5");
  running.process.signal(SIGSTOP);
  sleep_for(800 * kMillisecond);
  running.process.signal(SIGCONT);
  CHECK(running.process.wait().status == 0);
  const Analysis ends = analyze("stacks " + running.dir);
  CHECK_HAS(ends.out, "collector_behind");
  CHECK(analyze("top " + running.dir).sum("main", "total") > 0.1);
}

void need_prompt_wake_ups() {
  need("printf '6.12\\n%s\\n' $(uname -r) | sort -VC", "before Linux 6.12, a thread cannot ask to run soon");
}

TEST_CASE("a thousand busy threads lower the rate, and hardly a record is lost" *
          doctest::test_suite("alone")) {
  need_perf_events();
  need_prompt_wake_ups();
  const Recorded recorded = record("", build("steady.c") + " 1000 8000000", {users().back()});
  const Analysis top = analyze("top " + recorded.dir);
  CHECK(top.first() == "descend");
  CHECK(top.sum("descend") > 0.8 * top.sum());
  CHECK(top.sum("[unsampled: lost]") < 0.1 * top.sum());
  if (top.warns("rate_lowered")) CHECK_HAS(top.message("rate_lowered"), "the others carry their weight");
}

TEST_CASE("the relay empties the rings while the thread that started it is held up" *
          doctest::test_suite("alone")) {
  need_perf_events();
  need_prompt_wake_ups();
  const std::string fault = build("faults/preempted_creator.c", "-shared -fPIC");
  const How how{users().back(), [&] { setenv("LD_PRELOAD", fault.c_str(), 1); }};
  const std::string crowd = build("steady.c") + " $((40 * $(nproc))) 25000000";
  const Recorded recorded = record("", fmt::format("env -u LD_PRELOAD sh -c 'sleep 0.3; {}'", crowd), how);
  CHECK_HAS(recorded.err, "the creator was preempted");
  const Analysis top = analyze("top " + recorded.dir);
  CHECK_MESSAGE(top.sum("[unsampled: lost]") < 0.1 * top.sum(), top.brief());
}

TEST_CASE("loss at the very end of a run is counted") {
  need_perf_events();
  const std::string gate = scratch("gate");
  sh("mkfifo " + gate);
  Running running(fmt::format("echo up; read go <{}; {} 1", gate, build("burn.c")));
  running.process.signal(SIGSTOP);
  sh("echo >" + gate);
  running.process.await("burn");
  sleep_for(100 * kMillisecond);
  running.process.signal(SIGCONT);
  CHECK(running.process.wait().status == 0);
  const Analysis top = analyze("top " + running.dir);
  CHECK(top.warns("kernel_lost"));
  CHECK(top.sum("[unsampled: lost]") > 0.3);
}

TEST_CASE("when writes fail the target runs on, and the loss is reported") {
  need_perf_events();
  const auto limit_files = [] {
    const rlimit limit{16384, 16384};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  const Recorded recorded = record("--rate 20k", build("burn.c") + " 2", {.prepare = limit_files});
  CHECK(recorded.status == 0);
  CHECK(recorded.printed("burn") >= 2);
  const Analysis top = analyze("top " + recorded.dir);
  CHECK_HAS(top.message("write_failed"), "File too large");
  CHECK(top.sum() == near(2, relative(0.05)));
}

TEST_CASE("a full disk is reported") {
  need_perf_events();
  const std::string disk = scratch_folder("disk");
  const std::string mount = "unshare -rm sh -c 'mount -t tmpfs -o size=32k none " + disk;
  need(mount + "'", "a private file system cannot be mounted");
  const std::string copy = scratch("copy");
  const Outcome outcome = run(fmt::format("{}; {}--rate 20k -o {}/r -- {} 2 && cp -r {}/r {}'", mount,
                                          collect_command(), disk, build("burn.c"), disk, copy));
  CHECK(outcome.status == 0);
  const Analysis top = analyze("top " + copy);
  CHECK_HAS(top.message("write_failed"), "No space left");
  CHECK_FALSE(top.warns("collector_died"));
  CHECK(top.first() != "(no rows)");
}

TEST_CASE("leftovers are killed, awaited or left alone") {
  const std::string burn = build("burn.c");
  const std::string sleeper = scratch("sleep");
  sh("cp /bin/sleep " + sleeper);

  const Recorded idle = record("", fmt::format("sh -c 'setsid {} 100 & {} 0.2'", sleeper, burn));
  CHECK(processes_with(sleeper).empty());
  CHECK(analyze(idle.dir).warns("leftovers"));
  CHECK(analyze("check " + idle.dir).status == 0);

  const Recorded busy = record("--grace 0.2", fmt::format("sh -c 'trap \"\" TERM; {} 100 &'", burn));
  CHECK(busy.status == 0);
  CHECK(processes_with(burn).empty());
  CHECK(analyze(busy.dir).warns("interrupted"));

  const Recorded awaited = record("--leftovers wait", fmt::format("sh -c '{} 0.6 & exit 0'", burn));
  CHECK(analyze("top " + awaited.dir).sum("burn") > 0.5);
  CHECK_FALSE(analyze(awaited.dir).warns("leftovers"));

  const Recorded detached =
      record("--leftovers detach", fmt::format("sh -c '{} 100 & echo pid $!'", sleeper));
  sleep_for(100 * kMillisecond);  // Time for a wrong kill to arrive
  CHECK(eventually([&] { return processes_with(sleeper).size() == 1; }));
  kill(static_cast<pid_t>(detached.printed("pid")), SIGKILL);
  CHECK(analyze(detached.dir).warns("leftovers"));
}

TEST_CASE("sampling goes on after the main thread has exited") {
  const std::string command = build("faults/leader_exits.c") + " " + build_library("work");
  for (const User user : users()) {
    const Recorded recorded = record("", command, {user});
    CHECK(Stacks(recorded.dir).share_of_work({"survivor", "work"}, 0.4) > 0.9);
    CHECK(analyze("check " + recorded.dir).status == 0);
  }
}

TEST_CASE("an exec that detaches the events is reported") {
  need_perf_events();
  const std::string burn = build("burn.c");
  const std::string hidden = build("burn.c");
  sh("chmod 4111 " + hidden);  // Setuid where the file system allows, and unreadable anyway
  const Recorded recorded =
      record("", fmt::format("sh -c '{} 0.2; exec {} 0.7'", burn, hidden), {User::ordinary});
  CHECK(recorded.status == 0);
  const Analysis top = analyze("top " + recorded.dir);
  CHECK(top.verdict == "truncated");
  CHECK_HAS(top.message("sampling_ended"), "burn");
  CHECK(top.sum("[unsampled") > 0.6);
}

}  // namespace
}  // namespace candor::testing
