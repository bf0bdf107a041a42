// Comparing runs: which names match, and what counts as noise.
#include "viewer-core/query/change.h"

#include <random>

#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

TEST_CASE("a clone has its parent's name") {
  for (const std::string name : {"solve", "solve._omp_fn.3", "solve.constprop.0.isra.1", "solve.part.12.cold",
                                 "solve.cold", "solve.omp_outlined.4", "solve.llvm.12345"})
    CHECK(clone_parent(name) == "solve");
  CHECK(clone_parent("f(int) [clone .constprop.0] [clone .cold]") == "f(int)");
  for (const std::string name : {"main.partition", "runtime.coldStart", "pkg.part.Run", ".cold"})
    CHECK(clone_parent(name) == name);
}

TEST_CASE("with few baselines the noise has a floor, and it is never less than that of sampling") {
  const Estimate same[] = {{10, 0}, {10, 0}, {10, 0}};
  CHECK(compare({12, 0}, std::span(same).first(1)).noise == doctest::Approx(1));
  CHECK(compare({12, 0}, std::span(same).first(2)).noise == doctest::Approx(1));
  CHECK(compare({12, 0}, same).noise == doctest::Approx(0));
  CHECK(compare({12, 0}, same).change() == doctest::Approx(2));
  CHECK(compare({12, 4}, same).noise == doctest::Approx(2 * 2.326));
}

TEST_CASE("an unchanged program exceeds the noise once in a hundred runs") {
  std::mt19937_64 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::normal_distribution<double> seconds(10, 1);
  for (const size_t count : {3, 5, 10, 30}) {
    int alarms = 0;
    std::vector<Estimate> baselines(count);
    for (int trial = 0; trial < 20'000; ++trial) {
      for (Estimate& baseline : baselines) baseline.value = seconds(random);
      const Change change = compare({seconds(random), 0}, baselines);
      alarms += change.change() > change.noise;
    }
    CAPTURE(count);
    CHECK(alarms > 140);
    CHECK(alarms < 260);
  }
}

}  // namespace
}  // namespace candor::testing
