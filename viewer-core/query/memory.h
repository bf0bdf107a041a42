// The resident size of the chosen processes over time.
#pragma once

#include <vector>

#include "viewer-core/query/selection.h"

namespace candor {

struct MemoryCourse {
  struct Step {
    Nanos time = 0;
    uint64_t resident = 0;  // Until the next step
  };

  uint32_t process = 0;
  uint64_t peak = 0;  // In the chosen time
  std::vector<Step> steps;

  /// The largest size in each of `count` buckets from `start` on; zero where the process is not there.
  std::vector<double> in_buckets(Nanos start, Nanos step, size_t count) const;
};

/// The largest first.
std::vector<MemoryCourse> memory_courses(const Selection& selection);

struct PeakMemory {
  uint64_t bytes = 0;           // Zero if unknown
  uint32_t process = 0;         // Zero if unknown
  bool is_lower_bound = false;  // It lacks what a process took after its last reading.
};
/// Of the largest single process.
PeakMemory peak_memory(const Selection& selection);

}  // namespace candor
