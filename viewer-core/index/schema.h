// The tables and views of the index. docs/sql.md describes them.
#pragma once

#include "viewer-core/index/database.h"

namespace candor {

/// Raise it whenever the same chunks would give another index.
inline constexpr int kIndexVersion = 1;

/// `marker_events.kind`, for the kinds of sample from `region` on.
inline constexpr std::string_view kMarkerKindNames[] = {"region", "mark", "counter"};

/// `samples` and `stack_totals` get a column for each of `counters` events.
void create_schema(Database& database, size_t counters);

}  // namespace candor
