// Runs the tests. Many compare times, which mean nothing if the machine stood still meanwhile. So a failure
// is tried again, visibly, if the kernel says that a hypervisor has taken time from this machine during it.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iterator>

#include "collector/host/machine.h"
#include "schemas/base/text.h"
#include "tests/support/scratch.h"

namespace {

constexpr candor::Nanos kDisturbingTime = 30 * candor::kMillisecond;
// A hypervisor takes time in bursts that outlast a test, so a repeat that began at once would meet the same
// one.
constexpr unsigned kSecondsBeforeRepeat[] = {15, 60};
constexpr uint64_t kMostRepeats = std::size(kSecondsBeforeRepeat);
constexpr const char* kRepeatsVariable = "CANDOR_TEST_REPEATS";

/// Returns only if it may not.
void repeat_if_disturbed(candor::Nanos stolen, char** argv) {
  const char* earlier = std::getenv(kRepeatsVariable);
  const uint64_t repeats = candor::to_number(earlier ? earlier : "0").value_or(kMostRepeats);
  if (stolen < kDisturbingTime || repeats >= kMostRepeats) return;
  std::printf("REPEATED: the hypervisor took %.2f s during this attempt.\n", candor::to_seconds(stolen));
  std::fflush(stdout);
  sleep(kSecondsBeforeRepeat[repeats]);
  setenv(kRepeatsVariable, std::to_string(repeats + 1).c_str(), 1);
  execv(argv[0], argv);
}

}  // namespace

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=20240229 max_success=60", 0);
  unsetenv("DEBUGINFOD_URLS");
  unsetenv("COLUMNS");
  const candor::Nanos stolen_before = candor::stolen_time();
  const int status = doctest::Context(argc, argv).run();
  candor::testing::clean_up(status == 0);
  if (status != 0) repeat_if_disturbed(candor::stolen_time() - stolen_before, argv);
  return status;
}
