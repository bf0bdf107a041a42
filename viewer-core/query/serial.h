// Finds the functions and phases that leave cores idle.
//
// A sample has a share of the wall clock, and `busy`: that share times the cores then at useful work. So over
// any set of samples, busy / wall is the parallelism. Spread evenly over all cores, the same work would take
// busy / cores, and the rest of its wall time is the saving: an upper bound, as in Amdahl's law.
#pragma once

#include <optional>
#include <vector>

#include "viewer-core/query/top.h"

namespace candor {

struct SerialFunction {
  uint32_t function = 0;
  const FrameInfo* hottest_line = nullptr;
  Nanos self = 0;          // Wall time during which a core stood idle
  Nanos total = 0;         // The same, with what it calls
  double parallelism = 0;  // Cores at useful work, on average over its own wall time
  Nanos saving = 0;        // If its own work were spread evenly over all cores
};

struct SerialPhase {
  Nanos start = 0;
  Nanos end = 0;
  uint32_t function = 0;  // The one with the most time
  double parallelism = 0;
  Nanos saving = 0;
};

/// The selection in wall time, with system code charged to its callers.
Selection for_parallelism(const Selection& selection);

/// Both want a selection whose metric is wall time. The greatest saving comes first.
std::vector<SerialFunction> serial_functions(const Selection& selection);

struct SerialTimeline {
  std::vector<SerialPhase> phases;
  std::vector<Nanos> wall_by_busy_cores;  // Entry 0 is the rest of the elapsed time.
};
SerialTimeline serial_timeline(const Selection& selection);

/// The function outside parallel regions that most deserves parallelising, with what it calls, if its program
/// is parallel at all and the saving is at least 3% of the elapsed time. `totals` are the selection's.
std::optional<SerialFunction> serial_bottleneck(const Selection& selection, std::span<const Entry> totals);

}  // namespace candor
