// The sizes of ring buffers, on nodes that exist only here.
#include "collector/sources/perf/ring_plan.h"

#include <rapidcheck.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

constexpr size_t kNodePage = 4 * kKiB;

std::vector<int> cpu_range(int first, int count) {
  std::vector<int> cpus(count);
  std::iota(cpus.begin(), cpus.end(), first);
  return cpus;
}

struct FakeNode {
  int cpus = 256;
  uint32_t ranks = 128;
  int bound_to = 2;  // CPUs for each rank
  bool has_cpusets = false;
  size_t lockable = SIZE_MAX;

  RingPlan plan(uint32_t rank) const {
    const std::vector<int> all = cpu_range(0, cpus);
    const int place = static_cast<int>(rank) % (cpus / bound_to);
    const std::vector<int> bound = cpu_range(place * bound_to, bound_to);
    return plan_rings({.cpus = {all, has_cpusets ? bound : all, bound},
                       .collectors = ranks,
                       .wanted_bytes = 8 * kMiB,
                       .page_bytes = kNodePage,
                       .lockable_bytes = lockable});
  }
};

/// What the kernel maps for a plan, counted without the plan's own sum.
size_t mapped_bytes(const RingPlan& plan, bool with_bursts) {
  const auto with_switches = [](size_t ring) {
    return ring + std::max(ring / 16, kNodePage) + 2 * kNodePage;
  };
  const size_t fast = with_bursts && plan.fast_ring_bytes > 0 ? plan.fast_ring_bytes + kNodePage : 0;
  return plan.usual_cpus.size() * (with_switches(plan.ring_bytes) + fast) +
         plan.spare_cpus.size() * (with_switches(kSmallestRing) + fast);
}

size_t mapped_on(const FakeNode& node) {
  size_t total = 0;
  for (uint32_t rank = 0; rank < node.ranks; ++rank) total += mapped_bytes(node.plan(rank), true);
  return total;
}

TEST_CASE("128 bound ranks on 256 CPUs take at most 512 MiB of rings") {
  for (const bool has_cpusets : {false, true}) {
    const FakeNode node{.has_cpusets = has_cpusets};
    CHECK(mapped_on(node) <= 512 * kMiB);
    const RingPlan plan = node.plan(50);
    CHECK(plan.usual_cpus == std::vector{100, 101});
    CHECK(plan.ring_bytes >= kMiB);
    CHECK(plan.fast_ring_bytes >= kSmallestRing);
    CHECK_FALSE(plan.binding_would_help);
    CHECK(plan.leaves_cpus_out == !has_cpusets);
    CHECK(std::ranges::count(plan.spare_cpus, 102) == (has_cpusets ? 0 : 1));
  }
}

TEST_CASE("128 unbound ranks on 256 CPUs take at most 3 GiB of rings, and binding is suggested") {
  const FakeNode node{.bound_to = 256};
  CHECK(mapped_on(node) <= 3 * kGiB);
  CHECK(node.plan(0).usual_cpus.size() == 256);
  CHECK(node.plan(0).binding_would_help);
}

TEST_CASE("each of 128 bound ranks has rings within 8 MiB of lockable memory") {
  const FakeNode node{.lockable = 8 * kMiB};
  for (uint32_t rank = 0; rank < node.ranks; ++rank) {
    CHECK(mapped_bytes(node.plan(rank), true) <= node.lockable);
    CHECK(node.plan(rank).ring_bytes >= kMiB);
  }
}

TEST_CASE("a lone collector has large rings on its cpuset, and small ones on the other CPUs") {
  const RingPlan plan = FakeNode{.ranks = 1, .bound_to = 4, .has_cpusets = true}.plan(0);
  CHECK(plan.usual_cpus.size() == 4);
  CHECK(plan.ring_bytes == 8 * kMiB);
  CHECK(plan.spare_cpus.size() == 252);
  CHECK(FakeNode{.ranks = 1, .bound_to = 4}.plan(0).usual_cpus.size() == 256);
}

TEST_CASE("a plan of rings keeps its limits, unless it is the smallest there is") {
  CHECK(rc::check([] {
    FakeNode node{.cpus = *rc::gen::inRange(1, 1024), .ranks = *rc::gen::inRange(1U, 1024U)};
    node.bound_to = *rc::gen::inRange(1, node.cpus + 1);
    node.has_cpusets = *rc::gen::arbitrary<bool>();
    node.lockable = size_t{1} << *rc::gen::resize(100, rc::gen::inRange(16, 40));
    const RingPlan plan = node.plan(0);
    RC_ASSERT(std::has_single_bit(plan.ring_bytes));
    RC_ASSERT(plan.locked_bytes == mapped_bytes(plan, false));
    const bool is_smallest = plan.ring_bytes == kSmallestRing && plan.spare_cpus.empty();
    RC_ASSERT(is_smallest || plan.locked_bytes <= node.lockable);
    RC_ASSERT(is_smallest || mapped_bytes(plan, true) * node.ranks <= 3 * kGiB);
  }));
}

}  // namespace
}  // namespace candor::testing
