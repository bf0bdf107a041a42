// Decides which CPUs get ring buffers, and how large they are.
//
// An event that threads inherit needs a ring for each CPU, and a node has a collector for each rank. So with
// 128 ranks on 256 CPUs, a ring everywhere for everyone would be 32,768 rings. A collector has three kinds of
// CPU instead:
//
//   usual    The program is expected there. Their rings are as large as the collector's share allows.
//   spare    It could move there. As many as the rest of the share allows get the smallest ring.
//   others   They get none. RingCoverage notices if the program runs there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "schemas/base/units.h"

namespace candor {

inline constexpr size_t kSmallestRing = 64 * kKiB;
inline constexpr size_t kLargestFastRing = 256 * kKiB;

/// Each list is in rising order.
struct CpuSets {
  std::vector<int> online;
  std::vector<int> cpuset;  // Those that the program may bind itself to
  std::vector<int> bound;   // Those that it is bound to at the start
};

struct RingRequest {
  CpuSets cpus;
  uint32_t collectors = 1;   // On this node
  size_t wanted_bytes = 0;   // For one ring, going by the rate; a power of two
  size_t rings_per_cpu = 1;  // For samples: the clock's and the counters'
  size_t page_bytes = 4 * kKiB;
  size_t lockable_bytes = SIZE_MAX;  // For this collector
};

struct RingPlan {
  std::vector<int> usual_cpus;
  std::vector<int> spare_cpus;   // With a ring
  size_t ring_bytes = 0;         // On a usual CPU
  size_t fast_ring_bytes = 0;    // The most that bursts may take on each CPU; zero for no bursts
  size_t locked_bytes = 0;       // Of all rings but those of bursts
  bool leaves_cpus_out = false;  // Of the cpuset
  bool binding_would_help = false;

  size_t cpu_count() const { return usual_cpus.size() + spare_cpus.size(); }
};

/// The plan exceeds `lockable_bytes` only if even the smallest rings on the usual CPUs do.
RingPlan plan_rings(const RingRequest& request);

/// The ring for context switches that goes with one for samples.
size_t switch_ring_bytes(size_t ring_bytes, size_t page_bytes);

}  // namespace candor
