// The weight of ptrace stops at system calls.
#include "collector/sources/ptrace/skid.h"

#include <random>

#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

struct Shares {
  double at_calls;
  double misplaced;
};

/// A thread that is in the kernel for `system` of its time, and is found at a call by `stops` of the stops.
Shares simulate(double system, double stops) {
  constexpr Nanos kPeriod = 5 * kMillisecond;
  constexpr Nanos kRun = 100 * kSecond;
  std::mt19937 random(1);
  SkidGuard guard;
  guard.start_at(kRun);
  Nanos at_calls = 0;
  Nanos misplaced = 0;
  for (Nanos time = kPeriod, sampled = 0; time <= kRun; time += kPeriod) {
    guard.set_system_cpu(kRun + static_cast<Nanos>(system * static_cast<double>(time)));
    const bool at_call = std::bernoulli_distribution(stops)(random);
    if (!guard.admit(at_call, time - sampled, misplaced)) continue;
    at_calls += at_call ? time - sampled : 0;
    sampled = time;
  }
  return {to_seconds(at_calls) / to_seconds(kRun), to_seconds(misplaced) / to_seconds(kRun)};
}

TEST_CASE("system calls get the system time, and what they get beyond it is counted") {
  for (const double system : {0.0, 0.01, 0.5, 1.0}) {
    const Shares fair = simulate(system, system);
    CHECK(std::abs(fair.at_calls - system) < 0.015);
    CHECK(fair.misplaced < 0.015);
  }
  CHECK(std::abs(simulate(0.01, 0.1).at_calls - 0.01) < 0.005);
  const Shares hopeless = simulate(0.1, 0.95);
  CHECK(hopeless.at_calls > 0.5);
  CHECK(std::abs(hopeless.at_calls - hopeless.misplaced - 0.1) < 0.005);
}

}  // namespace
}  // namespace candor::testing
