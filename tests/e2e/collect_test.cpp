// Recording real programs: accuracy, limits, the audit, and bad input.
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <filesystem>

#include "schemas/base/text.h"
#include "schemas/format/layout.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

TEST_CASE("libraries that reuse addresses each get their true share") {
  need_perf_events();
  const std::string phases = build_phases();
  for (const User user : users()) {
    const Recorded recorded = record("--rate 3000", phases + " 2", {user});
    check_library_shares(recorded, 0.01);
    CHECK(analyze("check " + recorded.dir).status == 0);
  }
}

TEST_CASE("thinning keeps a run inside its limit and still representative" * doctest::test_suite("alone")) {
  need_perf_events();
  Recorded recorded{{}, scratch("result")};
  Process process(collect_command() + "--rate 13k --max-raw 64K -o " + recorded.dir + " -- " +
                  build_phases() + " 3; echo finished");
  uint64_t largest = 0;
  eventually(
      [&] {
        uint64_t bytes = 0;
        for (const std::string& name : list_folder(recorded.dir + "/raw"))
          bytes += Fd::open(recorded.dir + "/raw/" + name).size();
        largest = std::max(largest, bytes);
        return contains(contents(recorded.dir + "/collect.log"), "next:");
      },
      100 * kSecond);
  static_cast<Outcome&>(recorded) = process.wait();
  CHECK(largest > 32 * 1024);
  CHECK(largest <= 64 * 1024);
  check_library_shares(recorded, 0.015);
  const Analysis check = analyze("check " + recorded.dir);
  CHECK(check.status == 3);
  CHECK_HAS(check.message("limit_reached"), "thinned away from 0.0");
  CHECK_HAS(check.warnings.at("limit_reached").text("remedy"), "would have been enough");
  CHECK(analyze("check --allow-loss 1% " + recorded.dir).status == 3);
  CHECK(analyze("check --allow-loss 99% " + recorded.dir).status == 0);
  const Analysis wall = analyze("--metric wall " + recorded.dir);
  CHECK(wall.share("work") > 0.9);
}

TEST_CASE("ring and stop say what is gone at the top of every report") {
  need_perf_events();
  const std::string phases = build_phases();
  for (const std::string policy : {"ring", "stop"}) {
    const Recorded recorded = record("--rate 20k --max-raw 64k --on-limit " + policy, phases + " 2");
    CHECK(recorded.status == 0);
    CHECK_HAS(recorded.out, "libmod199.so");
    CHECK_HAS(recorded.err, "truncated (limit_reached");
    for (const std::string view :
         {"summary", "top", "tree", "callers", "source", "stacks", "timeline", "serial", "check", "index"}) {
      CHECK(run(analyze_command() + view + " " + recorded.dir).out.starts_with("Completeness: TRUNCATED"));
      CHECK(analyze(view + " " + recorded.dir).warns("limit_reached"));
      CHECK(run(analyze_command() + view + " --format csv " + recorded.dir).out.ends_with("truncated\n"));
    }
    CHECK(Stacks(recorded.dir).text().starts_with("[TRUNCATED"));
    CHECK_HAS(run(analyze_command() + "sql " + recorded.dir + " 'SELECT 1'").err, "limit_reached");
    CHECK(analyze("check " + recorded.dir).status == 3);
    const Analysis top = analyze("top --fail-on-truncation " + recorded.dir);
    CHECK(top.status == 3);
    CHECK(top.sum() == near(2.1, relative(0.1)));
    CHECK(top.sum("[unsampled: lost]") > 0.2);
    CHECK(analyze("top --to 100ms " + recorded.dir).warnings.at("limit_reached").text("affects_range") ==
          (policy == "ring" ? "true" : "false"));
  }
}

TEST_CASE("a process tree's CPU time adds up to the kernel's account") {
  need_perf_events();
  const std::string burn = build("burn.c");
  const Recorded recorded =
      record("", "bash -c 'TIMEFORMAT=\"user %U\nsystem %S\"; time { " + burn +
                     " 0.6 & for i in $(seq 300); do /bin/true; done; " + burn + " 0.4; wait; }' 2>&1");
  const Analysis processes = analyze("top --by process " + recorded.dir);
  CHECK(processes.first() == "burn");
  CHECK(processes.rows[1].text("name") == "burn");
  CHECK(processes.sum() == near(recorded.printed("user") + recorded.printed("system"), relative(0.03)));
  CHECK(processes.verdict != "truncated");
}

TEST_CASE("without bursts, threads shorter than a period are not lost in silence") {
  need_perf_events();
  const std::string brief = build("brief.c");
  for (const User user : users()) {
    const Recorded recorded =
        record("--no-bursts", "bash -c 'TIMEFORMAT=\"user %U\nsystem %S\"; time " + brief + "' 2>&1", {user});
    const Analysis top = analyze("top " + recorded.dir);
    CHECK(top.sum() == near(recorded.printed("user") + recorded.printed("system"), relative(0.05)));
    CHECK(top.sum("short_task") + top.sum("[unsampled: short threads]") >
          0.9 * recorded.printed("short_task"));
    CHECK((top.warns("unsampled_cpu") || top.sum("short_task") > 0.9 * recorded.printed("short_task")));
  }
}

TEST_CASE("kernel time has frames for root, and a row of its own for others") {
  need_perf_events();
  for (const User user : users()) {
    const Recorded recorded = record("", "dd if=/dev/urandom of=/dev/null bs=1M count=200", {user});
    const Analysis modules = analyze("top --by module " + recorded.dir);
    if (user == User::self || modules.first() == "[kernel]") {
      CHECK(modules.first() == "[kernel]");
      CHECK(Stacks(recorded.dir).share({"read"}) > 0.9);
      CHECK(analyze("top --by module --fold-system " + recorded.dir).first() == "dd");
    } else {
      CHECK(modules.first() == "[unsampled: kernel]");
      CHECK_HAS(modules.warnings.at("unsampled_cpu").text("remedy"), "CAP_PERFMON");
    }
  }
}

TEST_CASE("a clean run is complete" * doctest::test_suite("alone")) {
  need_perf_events();
  const std::string steady = build("steady.c");
  for (const User user : users()) {
    const Recorded recorded = record("--max-raw '1 GB'", steady + " 2 200000000", {user});
    const Analysis check = analyze("check " + recorded.dir);
    CHECK(check.status == 0);
    // A busy host takes time from a virtual machine, which is then rightly reported.
    CHECK_MESSAGE((check.brief() == "complete" || check.brief() == "degraded unsampled_cpu"), check.out);
    CHECK(recorded.err.ends_with("next: analyze " + recorded.dir + "\n"));
  }
}

TEST_CASE("the target's surroundings are as without the collector") {
  need_perf_events();
  const std::string probe =
      "sh -c 'cat; ulimit -n; ls /proc/$$/fd; grep -E \"^Sig(Blk|Ign)\" /proc/self/status; env | grep -v "
      "^CANDOR_MARKERS= | sort; exit "
      "7'";
  const std::string setting = "trap '' HUP; ulimit -S -n 200; exec 5</dev/null; echo input | ";
  const Outcome bare = run(setting + probe);
  const Outcome profiled = run(setting + collect_command() + "-o " + scratch("result") + " " + probe);
  CHECK(profiled.status == 7);
  CHECK(profiled.out == bare.out);
}

TEST_CASE("true gives a valid result with too few samples") {
  need_perf_events();
  const Recorded recorded = record("", "true");
  CHECK(recorded.status == 0);
  for (const std::string view :
       {"summary", "top", "tree", "callers", "stacks", "timeline", "serial", "pack"}) {
    const Analysis analysis = analyze(view + " " + recorded.dir);
    CHECK(analysis.status == 0);
    CHECK(analysis.verdict == "degraded");
    CHECK(analysis.warns("few_samples"));
  }
}

TEST_CASE("a command that cannot run leaves a result that says so") {
  const std::string text = scratch("text");
  write_file(text, "not a program");
  for (const auto& [command, status] : {std::pair{text + ".missing", 127}, std::pair{text, 126}}) {
    const Recorded recorded = record("", command);
    CHECK(recorded.status == status);
    CHECK_HAS(recorded.err, command);
    const Analysis check = analyze("check " + recorded.dir);
    CHECK(check.status == 3);
    CHECK_HAS(check.message("launch_failed"), command);
  }
}

TEST_CASE("where sampling is denied, the target never starts") {
  const auto deny = [] {
    deny_system_call(SYS_perf_event_open, EPERM);
    deny_system_call(SYS_ptrace, EPERM);
  };
  const Recorded recorded = record("", "echo started", {.prepare = deny});
  CHECK(recorded.status == 125);
  CHECK(recorded.out.empty());
  CHECK_HAS(recorded.err, "seccomp");
  CHECK(analyze(recorded.dir).warns("launch_failed"));
}

TEST_CASE("bad options are refused before anything is touched") {
  for (const auto& [options, words] :
       std::map<std::string, std::string>{{"--max-raw lots", "'lots' is not a size"},
                                          {"--max-raw 10K", "64K"},
                                          {"--rate 0", "--rate"},
                                          {"--on-limit never", "thin|ring|stop"},
                                          {"--grace soon", "--grace"},
                                          {"--frobnicate", "--frobnicate"}}) {
    const Recorded recorded = record(options, "echo started");
    CHECK(recorded.status == 125);
    CHECK_HAS(recorded.err, words);
    CHECK(recorded.out.empty());
    CHECK_FALSE(path_exists(recorded.dir));
  }
  CHECK(run(collect_command()).status == 125);
  for (const std::string& command : {collect_command(), analyze_command()}) {
    CHECK(sh(command + "--help").starts_with("Examples:"));
    CHECK_HAS(sh(command + "--version"), "Candor");
  }
}

TEST_CASE("an output folder loses nothing") {
  const std::string dir = scratch_folder("result");
  const std::string collect = collect_command() + "-o " + dir;
  write_file(dir + "/thesis.txt", "precious");
  CHECK_HAS(run(collect + " --overwrite -- true").err, "thesis.txt");
  CHECK(list_folder(dir) == std::vector<std::string>{"thesis.txt"});
  CHECK(run(collect + "/thesis.txt -- true").status == 125);
  CHECK(run(collect_command() + "-o /proc/none -- true").status == 125);
  CHECK_HAS(run(collect_command() + "-o /usr -- true", {User::ordinary}).err, "Permission denied");

  std::filesystem::remove(dir + "/thesis.txt");
  sh(collect + " -- echo first");
  write_file(dir + "/notes.txt", "mine");
  CHECK_HAS(run(collect + " -- echo second").err, "old-1");
  sh(collect + " --overwrite -- echo third");
  CHECK(analyze(dir).facts.text("command") == "echo third");
  CHECK(analyze(dir + "/old-1").facts.text("command") == "echo first");
  CHECK_FALSE(path_exists(dir + "/old-2"));
  CHECK(contents(dir + "/notes.txt") == "mine");

  Process live("exec " + collect + " -- sh -c 'echo up; exec sleep 60'");
  live.await("up");
  CHECK_HAS(run(collect + " --overwrite -- true").err, "another collect");
}

/// Records into `place`/out a command that does `deed` in `place`, once samples and names are stored.
Outcome record_deed(const std::string& place, const std::string& deed, const std::string& environment = "",
                    const How& how = {}) {
  static const std::string burn = build("burn.c");
  const std::string script = fmt::format(
      "until find out -name names.candor -size +0 | grep -q .; do {0} 0.1; done; "
      "{1}; {0} 0.1; echo finished; exit 7",
      burn, deed);
  return run(fmt::format("mkdir {0} && cd {0} && {1} {2}-o out -- sh -c {3}", place, environment,
                         collect_command(), shell_word(script)),
             how);
}

constexpr const char* kAsRankZero = "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1";

void check_deletion_is_told(const Outcome& outcome, const std::string& what) {
  CHECK(outcome.status == 125);
  CHECK_HAS(outcome.out, "finished");
  CHECK_HAS(outcome.err, what + " was deleted during the run");
  CHECK_HAS(outcome.err, "own exit status was 7");
  CHECK_FALSE(contains(outcome.err, "complete"));
  CHECK_FALSE(contains(outcome.err, "next:"));
}

TEST_CASE("a result that is deleted during the run is a failure") {
  for (const User user : users())
    check_deletion_is_told(record_deed(scratch("place"), "rm -r out", "", {user}), "folder 'out'");
  for (const auto& [deed, what] :
       std::map<std::string, std::string>{{"rm -r out; mkdir -p out/raw", "folder 'out'"},
                                          {"rm -r out/raw", "(samples in raw/)"},
                                          {"rm out/raw/*", "(samples in raw/)"},
                                          {"rm out/manifest.candor", "(manifest.candor)"},
                                          {"rm out/names.candor", "(names.candor)"}})
    check_deletion_is_told(record_deed(scratch("place"), deed), what);
  check_deletion_is_told(record_deed(scratch("place"), "rm -r out/rank-0", kAsRankZero),
                         "folder 'out/rank-0'");
}

TEST_CASE("a result that is moved during the run stays whole, and out of its successor") {
  for (const std::string environment : {"", kAsRankZero}) {
    const std::string place = scratch("place");
    const Outcome outcome = record_deed(place, "mv out moved", environment);
    CHECK(outcome.status == 7);
    CHECK_HAS(outcome.err, "was moved during the run");
    CHECK_HAS(outcome.err, "/place/moved\n");
    CHECK(analyze(place + "/moved").verdict != "truncated");
  }
  const std::string place = scratch_folder("place");
  sh(fmt::format("cd {} && {}-o out -- sh -c 'mv out moved; mkdir -p out/raw; {} 0.2'", place,
                 collect_command(), build("burn.c")));
  CHECK(sh("find " + place + "/out -type f").empty());
  CHECK(analyze(place + "/moved").verdict != "truncated");
}

TEST_CASE("a tilde in a path is the home folder") {
  const std::string home = scratch_folder("home");
  const std::string work = scratch_folder("work");
  const std::string there = fmt::format("cd {} && HOME={} ", work, home);
  sh(there + collect_command() + "--output=~/x -- true");
  sh(there + collect_command() + "-o~/old -- true");
  sh(there + analyze_command() + "'~/x' --output=~/report --sysroot=~ --symbol-path=~/x:~/old");
  run(there + analyze_command() + "check '~/x' --baseline=~/old --junit=~/junit.xml");
  CHECK(list_folder(home) == std::vector<std::string>{"junit.xml", "old", "report", "x"});
  CHECK_FALSE(contains(contents(home + "/junit.xml"), "did not finish"));
  CHECK(list_folder(work).empty());

  const std::string roots_home = sh("printf %s ~root");
  CHECK_HAS(run(there + analyze_command() + "'~/x' --sysroot=~root/absent").err,
            "'" + roots_home + "/absent'");
  sh(there + collect_command() + "--output=~no-such-user -- true");
  CHECK(list_folder(work) == std::vector<std::string>{"~no-such-user"});
}

TEST_CASE("the suggested command works, whatever the result is called") {
  std::vector<std::string> names = {"-x", "--help", "-", "[a,b]", "two words", "it's a\\b\n"};
  names.insert(names.end(), std::begin(layout::kViewNames), std::end(layout::kViewNames));
  const std::string there = "cd " + scratch_folder("work") + " && ";
  const auto follow = [&](const std::string& text, const std::string& lead) {
    REQUIRE_MESSAGE(contains(text, lead), text);
    const std::string rest = text.substr(text.find(lead) + lead.size());
    const std::string out =
        sh(there + "bash -c " + shell_word(analyze_command() + rest.substr(0, rest.find('\n'))));
    CHECK_HAS(out, "Completeness: ");
  };
  const std::string burn = build("burn.c");
  for (const std::string& name : names) {
    CAPTURE(name);
    follow(
        run(fmt::format("{}{}--output={} -- {} 0.03", there, collect_command(), shell_word(name), burn)).err,
        "next: analyze ");
  }
  follow(sh(there + analyze_command() + "summary -- -x"), "Next: analyze ");
  CHECK_HAS(run(there + analyze_command() + "top").err, "`analyze ./top`");
}

}  // namespace
}  // namespace candor::testing
