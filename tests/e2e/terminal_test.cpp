// Job control on a pseudo-terminal: the shell sees under `collect` what it would see of the program alone.
#include <fmt/format.h>

#include <csignal>
#include <functional>

#include "schemas/base/text.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

constexpr const char* kCtrlC = "\x03";
constexpr const char* kCtrlZ = "\x1a";

/// An interactive bash. Scripts print their findings as `seen WORDS.`, which no echo of a typed line has.
class Shell {
 public:
  explicit Shell(std::string launcher) : launcher_(std::move(launcher)) {}

  /// The line that starts a bash script, which can call `seen`.
  std::string command(const std::string& script, const std::string& wrapper = "") const {
    const std::string path = scratch("script");
    write_file(path, "seen() { echo \"seen $*.\"; }\n" + script + "\n");
    return launcher_ + wrapper + "bash " + path;
  }
  void enter(const std::string& line) { bash_.type(line + "\n"); }
  void press(const std::string& key) { bash_.type(key); }
  std::string await(const std::string& words) { return bash_.await("seen " + words); }
  /// Gives a job time to get to the terminal, or away from it.
  static void settle() { sleep_for(500 * kMillisecond); }

  std::string findings() {
    enter("exit");
    const std::string output = bash_.wait().out;
    std::string all;
    for (size_t at = output.find("seen "); at != std::string::npos; at = output.find("seen ", at + 1))
      all += output.substr(at + 5, output.find('.', at) - at - 4);
    return all;
  }

 private:
  std::string launcher_;
  Process bash_{"HISTFILE= exec bash --norc --noediting -i", {.terminal = true}};
};

const std::string kShowStatus = "; echo se''en status $?.";

/// Plays `story` with the program alone, and under each sampler.
void check_as_alone(const std::string& expected, const std::function<void(Shell&)>& story) {
  need_perf_events();
  for (const std::string sampler : {"", "perf", "ptrace"}) {
    CAPTURE(sampler);
    const std::string dir = scratch("result");
    Shell shell(sampler.empty() ? ""
                                : fmt::format("{}--sampler {} -o {} -- ", collect_command(), sampler, dir));
    story(shell);
    CHECK(shell.findings() == expected);
    if (!sampler.empty()) CHECK(analyze(dir).verdict != "truncated");
  }
}

TEST_CASE("Ctrl-C ends a shell's loop") {
  check_as_alone("round 1.status 130.", [](Shell& shell) {
    const std::string loop = scratch("loop");
    write_file(loop, "for i in 1 2 3; do " + shell.command("seen round $1; exec sleep 3") + " $i; done\n");
    shell.enter("bash " + loop);
    shell.await("round 1");
    Shell::settle();
    shell.press(kCtrlC);
    Shell::settle();
    shell.enter("echo se''en status $?.");
  });
}

TEST_CASE("only Ctrl-C makes the collector die by a signal") {
  const std::string report =
      "python3 -c 'import subprocess, sys; print(subprocess.run(sys.argv[1:]).returncode)' ";
  for (const std::string script : {"kill -INT $$", "exit 130"})
    CHECK_HAS(run(report + collect_command() + "-o " + scratch("result") + " -- sh -c '" + script + "'",
                  {.terminal = true})
                  .out,
              "\n130");
}

TEST_CASE("a program that stops itself gives the prompt back") {
  for (const int number : {SIGSTOP, SIGTSTP})
    check_as_alone(fmt::format("status {}.continued.status 7.", 128 + number), [&](Shell& shell) {
      shell.enter(shell.command(fmt::format("kill -{} $$; seen continued; exit 7", number)) + kShowStatus);
      shell.await("status");
      shell.enter("fg" + kShowStatus);
    });
}

TEST_CASE("Ctrl-Z, bg, a read from the background and fg") {
  check_as_alone("up.status 148.read words.status 0.", [](Shell& shell) {
    shell.enter(shell.command("seen up; read line; seen read $line") + kShowStatus);
    shell.await("up");
    shell.press(kCtrlZ);
    shell.await("status");
    Shell::settle();
    shell.enter("bg");
    Shell::settle();
    shell.enter("fg" + kShowStatus);
    Shell::settle();
    shell.enter("words");
    shell.await("read");
  });
}

TEST_CASE("a program that handles Ctrl-Z is not stopped") {
  check_as_alone("up.handled.status 0.", [](Shell& shell) {
    shell.enter(shell.command("trap 'seen handled; end=1' TSTP; seen up; until [ $end ]; do :; done") +
                kShowStatus);
    shell.await("up");
    shell.press(kCtrlZ);
    shell.await("status");
  });
}

TEST_CASE("a stopped program can be continued by its own pid") {
  check_as_alone("status 147.continued.", [](Shell& shell) {
    const std::string pid_file = scratch("pid");
    shell.enter(shell.command("echo $$ >" + pid_file + "; kill -STOP $$; seen continued") + kShowStatus);
    shell.await("status");
    shell.enter("kill -CONT $(cat " + pid_file +
                "); while [ -n \"$(jobs)\" ]; do sleep 0.1; jobs >/dev/null; done");
    shell.await("continued");
  });
}

TEST_CASE("a stopped program that is killed by its own pid ends its job") {
  check_as_alone("status 147.gone.", [](Shell& shell) {
    const std::string pid_file = scratch("pid");
    shell.enter(shell.command("echo $$ >" + pid_file + "; kill -STOP $$") + kShowStatus);
    shell.await("status");
    shell.enter("kill -KILL $(cat " + pid_file +
                "); while [ -n \"$(jobs)\" ]; do sleep 0.1; jobs >/dev/null; done; echo se''en gone.");
    shell.await("gone");
  });
}

TEST_CASE("a program that makes a group of its own keeps the terminal") {
  check_as_alone("up.read words.status 148.read more.status 0.", [&](Shell& shell) {
    shell.enter(shell.command("seen up; read a; seen read $a; read b; seen read $b", "timeout 60 ") +
                kShowStatus);
    shell.await("up");
    shell.enter("words");
    shell.await("read words");
    shell.press(kCtrlZ);
    shell.await("status");
    Shell::settle();  // A reader that has yet to stop would take the next line.
    shell.enter("fg" + kShowStatus);
    Shell::settle();
    shell.enter("more");
    shell.await("read more");
  });
  check_as_alone("up.caught.status 0.", [&](Shell& shell) {
    const std::string script =
        "trap 'seen caught; end=1' INT; seen up; until [ $end ]; do :; done; sleep 0.3";
    shell.enter(shell.command(script, "perl -e 'setpgrp; exec @ARGV' ") + kShowStatus);
    shell.await("up");
    shell.press(kCtrlC);
    shell.await("status");
  });
}

}  // namespace
}  // namespace candor::testing
