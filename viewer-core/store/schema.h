// The tables and views of the index. docs/sql.md describes them.
#pragma once

#include "viewer-core/store/database.h"

namespace candor {

/// Raise it whenever the same chunks would give another index.
inline constexpr int kIndexVersion = 12;

/// Positions in the blocks of `samples` and in `stack_totals`. The events follow from `counters` on.
struct SampleColumn {
  enum : uint8_t {
    time,
    thread,
    core,
    stack,
    end,
    busy_cores,
    cpu,
    wall,
    wait,
    preempted,
    region,
    runnable,
    counters
  };
};
struct TotalColumn {
  enum : uint8_t { stack, end, samples, cpu, wall, wait, busy, underused, cpu_squares, counters };
};

/// Positions in `blame`.
struct BlameColumn {
  enum : uint8_t { time, thread, stack, end, region, kind, blame, saving, count };
};
/// What was waited for. `blame.kind` has these numbers.
enum class BlameKind : uint8_t { threads, mpi, lock };

/// Positions in `gpu_spans`. Its stacks end in a frame that is the kernel or the copy.
struct GpuColumn {
  enum : uint8_t {
    start,
    end,
    launched,
    thread,
    stack,
    stack_end,
    region,
    kind,
    device,
    stream,
    spans,
    gpu,
    bytes,
    count
  };
};

/// Those that SQL has too, which are all but `runnable`, with `event_N` for each of `counters` events.
std::vector<std::string> sample_columns(size_t counters);
std::string event_column(size_t counter);

/// In the index, marker names count down from -1. The view `leaves` holds both them and stacks, so their ids
/// must differ.
inline int64_t stored_marker_name(uint32_t id) { return -int64_t{id}; }

/// `marker_events.kind`, for the kinds of sample from `region` on.
inline constexpr std::string_view kMarkerKindNames[] = {"region", "mark", "counter"};

/// `samples` and `stack_totals` get a column for each of `counters` events.
void create_schema(Database& database, size_t counters);

}  // namespace candor
