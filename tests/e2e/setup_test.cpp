// cli/setup/setup.sh, on a made-up machine: its PATH leads to a fake apt, so no real package is touched.
#include <fmt/format.h>

#include "schemas/base/text.h"
#include "tests/support/process.h"

namespace candor::testing {
namespace {

constexpr const char* kFakeTools = R"sh(#!/bin/bash
case ${0##*/} in
  sudo) echo "sudo asks" >&2; exec "$@" ;;
  apt-cache) [[ " $ABSENT " == *" $2 "* ]] || echo "  Candidate: 1.0" ;;
  dpkg-query)
    for pattern in "${@:4}"; do
      for name in $INSTALLED; do
        [[ $name == $pattern ]] || continue
        if [[ $3 == *Package* ]]; then echo "installed $name"; else echo installed; fi
      done
    done ;;
  apt-get)
    [[ $1 == install ]] || { echo "apt-get $1" >&2; exit; }
    for conflict in $CONFLICTS; do
      [[ " $* " == *" ${conflict%:*} "* ]] || continue
      [[ ${conflict#*:} != held ]] || { echo "E: held broken packages"; exit 100; }
      if [[ $* == *--simulate* ]]; then echo "Remv ${conflict#*:} [1.0]"; else echo "REMOVED ${conflict#*:}"; fi
    done
    if [[ $* == *--simulate* ]]; then echo "Inst libc6 [1.0] (1.1 Debian)"; else echo "apt-get $* " >"$LOG"; fi ;;
esac
)sh";

struct Machine {
  std::string installed;
  std::string conflicts;  // Words of the form WANTED:REMOVED
  std::string programs;   // On the PATH, from no package
  std::string absent;     // From the distribution
};

struct Setup : Outcome {
  std::string install_command;

  bool installs(const std::string& package) const { return contains(install_command, " " + package + " "); }
};

Setup set_up(const std::string& groups, const Machine& machine) {
  const std::string bin = scratch_folder("bin");
  const std::string log = scratch("log");
  write_file(bin + "/fake", kFakeTools);
  sh(
      fmt::format("cd {} && chmod +x fake && for name in sudo apt-cache dpkg-query apt-get {}; do ln -s fake "
                  "$name; done && "
                  "for name in bash env sed awk; do ln -s $(command -v $name); done",
                  bin, machine.programs));
  const Outcome outcome = run(fmt::format(
      "cd {} && PATH={} LOG={} INSTALLED='{}' CONFLICTS='{}' ABSENT='{}' "
      "bash -euo pipefail -c 'source cli/setup/setup.sh; install_packages {}'",
      shell_word(CANDOR_SOURCE_DIR), bin, log, machine.installed, machine.conflicts, machine.absent, groups));
  CHECK_FALSE_MESSAGE(contains(outcome.err, "REMOVED"), outcome.err);
  return {outcome, contents(log)};
}

TEST_CASE("setup names what it installs before it becomes root, and forbids removals") {
  const Setup setup = set_up("build test", {.absent = "libboost1.81-dev mold"});
  CHECK(setup.status == 0);
  CHECK(setup.err.starts_with("About to install"));
  CHECK_HAS(setup.err.substr(0, setup.err.find('\n')), " libcapnp-dev ");
  CHECK_HAS(setup.err, "which upgrades libc6");
  CHECK_HAS(setup.err, "Leaving out mold: no package provides it");
  CHECK_HAS(setup.install_command, " --no-remove ");
  for (const std::string package : {"g++", "libboost-dev", "clang-19", "libomp-19-dev", "rustc"})
    CHECK_MESSAGE(setup.installs(package), package);

  const Setup again = set_up("static", {.installed = "libbz2-dev libncurses-dev"});
  CHECK(again.status == 0);
  CHECK(again.err.empty());
}

TEST_CASE("setup uses the Boost, OpenMP runtime and toolchains that are there") {
  const Setup setup =
      set_up("build test", {.installed = "libboost1.74-dev libomp-14-dev",
                            .conflicts = "libboost1.81-dev:libboost1.74-dev libomp-19-dev:libomp-14-dev",
                            .programs = "rustc javac go node"});
  CHECK(setup.status == 0);
  CHECK(setup.installs("clang-14"));
  for (const std::string part : {"libboost1", "libboost-dev", "libomp", "rustc", "jdk", "golang", "nodejs"})
    CHECK_FALSE_MESSAGE(contains(setup.err, part), setup.err);
}

TEST_CASE("setup leaves out an optional package that conflicts, and stops at a required one") {
  const Setup optional =
      set_up("build test", {.conflicts = "chromium:my-browser mold:held libboost1.81-dev:my-library"});
  CHECK(optional.status == 0);
  CHECK_HAS(optional.err, "Leaving out chromium: it would remove my-browser");
  CHECK_HAS(optional.err, "Leaving out mold: apt-get refuses it (E: held broken packages)");
  CHECK_FALSE(optional.installs("chromium"));
  CHECK(optional.installs("libboost-dev"));

  const Setup required =
      set_up("build", {.installed = "libboost1.71-dev",
                       .conflicts = "libboost1.81-dev:libboost1.71-dev libboost-dev:libboost1.71-dev"});
  CHECK(required.status == 1);
  CHECK_HAS(required.err, "Cannot install libboost1.81-dev: it would remove libboost1.71-dev");
  CHECK(required.install_command.empty());
}

}  // namespace
}  // namespace candor::testing
