// Sampling periods that keep step with no loop.
#include <cmath>
#include <set>

#include "collector/sources/periods.h"
#include "tests/support/near.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

/// The share of `samples` that fall into the first 30% of a loop.
double share_seen(Nanos period, Nanos loop, Nanos first_sample, int samples) {
  int hits = 0;
  for (int i = 0; i < samples; ++i) hits += (first_sample + i * period) % loop < loop * 3 / 10;
  return static_cast<double>(hits) / samples;
}

TEST_CASE("a drawn period sees round loops at least as well as random samples would") {
  constexpr int kSamples = 1000;
  const Tolerance interval = absolute(1.96 * std::sqrt(0.3 * 0.7 / kSamples));
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::set<Nanos> periods;
  for (const Nanos nominal : {kMillisecond, 2 * kMillisecond}) {
    for (int draw = 0; draw < 50; ++draw) {
      const Nanos period = draw_clock_period(nominal, 0, random);
      periods.insert(period);
      CHECK(to_seconds(period) == near(to_seconds(nominal), relative(kPeriodLatitude)));
      for (const Nanos microseconds : {250, 500, 1000, 1003, 2000, 4000, 16'667}) {
        const Nanos loop = microseconds * kMicrosecond;
        CHECK(share_seen(period, loop, static_cast<Nanos>(random() % loop), kSamples) == near(0.3, interval));
      }
    }
  }
  CHECK(periods.size() > 90);
}

TEST_CASE("a drawn period is never shorter than the kernel allows") {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int draw = 0; draw < 20; ++draw) CHECK(draw_clock_period(10'000, 10'000, random) >= 10'000);
}

TEST_CASE("an event's period is a prime near the one asked for, if there is any") {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::set<uint64_t> periods;
  for (int draw = 0; draw < 200; ++draw) periods.insert(draw_event_period(100, random));
  CHECK(periods == std::set<uint64_t>{97, 101, 103, 107});
  for (const uint64_t small : {1, 10}) CHECK(draw_event_period(small, random) == small);
}

}  // namespace
}  // namespace candor::testing
