// The tables and views of the index. docs/sql.md describes them.
#pragma once

#include "viewer-core/store/database.h"

namespace candor {

/// Raise it whenever the same chunks would give another index.
inline constexpr int kIndexVersion = 3;

/// Positions in `samples` and in `stack_totals`. The events follow from `counters` on.
struct SampleColumn {
  enum : uint8_t { time, thread, core, stack, end, busy_cores, cpu, wall, wait, preempted, region, counters };
};
struct TotalColumn {
  enum : uint8_t { stack, end, samples, cpu, wall, wait, busy, underused, cpu_squares, counters };
};

/// `marker_events.kind`, for the kinds of sample from `region` on.
inline constexpr std::string_view kMarkerKindNames[] = {"region", "mark", "counter"};

/// `samples` and `stack_totals` get a column for each of `counters` events.
void create_schema(Database& database, size_t counters);

}  // namespace candor
