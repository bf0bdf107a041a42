// The table of ranks that behave alike.
#pragma once

#include <optional>

#include "viewer-core/query/parties.h"
#include "viewer-core/report/report.h"

namespace candor {

/// Nothing where there are so few ranks that a list of them says more.
std::optional<Table> class_table(const Selection& selection, const Parties& ranks);

}  // namespace candor
