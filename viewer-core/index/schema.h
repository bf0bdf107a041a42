// The tables and views of the index. docs/sql.md describes them.
#pragma once

#include "viewer-core/index/database.h"

namespace candor {

/// Raise it whenever the same chunks would give another index.
inline constexpr int kIndexVersion = 1;

/// `samples` and `stack_totals` get a column for each of `counters` events.
void create_schema(Database& database, size_t counters);

}  // namespace candor
