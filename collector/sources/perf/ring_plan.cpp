#include "collector/sources/perf/ring_plan.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iterator>

#include "schemas/base/error.h"

namespace candor {
namespace {

constexpr size_t kLargestRing = 16 * kMiB;
constexpr size_t kComfortableRing = kMiB;  // A ring is smaller only if it has to be.
constexpr size_t kSwitchRingDivisor = 16;

// For all the collectors of a node together
constexpr size_t kForLargeRings = 256 * kMiB;  // Rings grow beyond the comfortable size within this.
constexpr size_t kUsualNodeLimit = 512 * kMiB;
constexpr size_t kHardNodeLimit = 3 * kGiB;  // Applies where the usual CPUs alone need more than that.

/// Each ring also has a control page.
size_t bytes_on_one_cpu(const RingRequest& request, size_t ring_bytes) {
  const size_t page = request.page_bytes;
  return request.rings_per_cpu * (ring_bytes + page) + switch_ring_bytes(ring_bytes, page) + page;
}

/// The CPUs that could be spare. The nearest come first, since programs that bind their own threads count on
/// from where they start.
std::vector<int> candidates_for_spare(const RingRequest& request, const std::vector<int>& usual) {
  // A lone collector can afford to be ready for a change of cpuset.
  const std::vector<int>& reachable = request.collectors > 1 ? request.cpus.cpuset : request.cpus.online;
  std::vector<int> candidates;
  std::ranges::set_difference(reachable, usual, std::back_inserter(candidates));
  std::ranges::stable_sort(candidates, {}, [&](int cpu) { return std::abs(cpu - usual.front()); });
  return candidates;
}

size_t usual_ring_bytes(const RingRequest& request, size_t cpu_count) {
  const size_t share_of_one_ring = kForLargeRings / request.collectors / (cpu_count * request.rings_per_cpu);
  size_t bytes = std::bit_floor(std::min({request.wanted_bytes, kLargestRing, share_of_one_ring}));
  bytes = std::max(bytes, kComfortableRing);
  const size_t limit = std::min(kHardNodeLimit / request.collectors, request.lockable_bytes);
  while (bytes > kSmallestRing && cpu_count * bytes_on_one_cpu(request, bytes) > limit) bytes /= 2;
  return bytes;
}

size_t left_of(size_t limit, size_t used) { return limit - std::min(limit, used); }

}  // namespace

size_t switch_ring_bytes(size_t ring_bytes, size_t page_bytes) {
  return std::max(ring_bytes / kSwitchRingDivisor, page_bytes);
}

RingPlan plan_rings(const RingRequest& request) {
  RingPlan plan;
  // Alone on its node, a program may well spread beyond the CPUs that it starts on.
  plan.usual_cpus = request.collectors > 1 ? request.cpus.bound : request.cpus.cpuset;
  if (plan.usual_cpus.empty()) throw Error("cannot tell which CPUs there are: is /proc mounted?");
  const size_t usual_count = plan.usual_cpus.size();
  plan.ring_bytes = usual_ring_bytes(request, usual_count);
  plan.locked_bytes = usual_count * bytes_on_one_cpu(request, plan.ring_bytes);

  const bool fits_usual_limit = plan.locked_bytes <= kUsualNodeLimit / request.collectors;
  const size_t share = (fits_usual_limit ? kUsualNodeLimit : kHardNodeLimit) / request.collectors;

  // Bursts map their rings only when they are needed, and do without if locked memory is short then.
  const size_t smallest_fast_ring = kSmallestRing + request.page_bytes;
  const size_t spare_bytes = bytes_on_one_cpu(request, kSmallestRing);
  const size_t within_share = left_of(share, plan.locked_bytes + usual_count * smallest_fast_ring) /
                              (spare_bytes + smallest_fast_ring);
  const size_t within_lockable = left_of(request.lockable_bytes, plan.locked_bytes) / spare_bytes;
  plan.spare_cpus = candidates_for_spare(request, plan.usual_cpus);
  plan.spare_cpus.resize(std::min({plan.spare_cpus.size(), within_share, within_lockable}));
  plan.locked_bytes += plan.spare_cpus.size() * spare_bytes;

  const size_t for_one_fast_ring =
      left_of(left_of(share, plan.locked_bytes) / plan.cpu_count(), request.page_bytes);
  if (for_one_fast_ring >= kSmallestRing)
    plan.fast_ring_bytes = std::min(std::bit_floor(for_one_fast_ring), kLargestFastRing);

  plan.leaves_cpus_out = plan.cpu_count() < request.cpus.cpuset.size();
  const bool ranks_overlap = usual_count > 1 && usual_count * request.collectors > request.cpus.online.size();
  plan.binding_would_help = ranks_overlap && plan.ring_bytes < kComfortableRing;
  return plan;
}

}  // namespace candor
