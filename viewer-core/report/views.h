// The views of `analyze`. A `limit` of 0 means all rows.
#pragma once

#include <string>
#include <vector>

#include "viewer-core/query/call_tree.h"
#include "viewer-core/query/matching.h"
#include "viewer-core/query/top.h"
#include "viewer-core/report/report.h"
#include "viewer-core/symbols/code_reader.h"

namespace candor {

/// `result` is how the user named the result, for the commands that it suggests.
Report summary_view(const Selection& selection, size_t limit, const std::string& result);
// In these, `function` may be empty.
Report top_view(const Selection& selection, const std::vector<Dimension>& dimensions,
                const std::string& function, const Shape& shape);
Report tree_view(const Selection& selection, Direction direction, const std::string& function,
                 const Shape& shape);
Report source_view(const Selection& selection, const std::string& function, const CodeReader& reader,
                   size_t limit);
Report asm_view(const Selection& selection, const std::string& function, CodeReader& reader,
                const Shape& shape, bool full_names);
Report loops_view(const Selection& selection, const std::string& function, CodeReader& reader,
                  const Shape& shape);

Report stacks_view(const Selection& selection, size_t limit);
Report imbalance_view(const Selection& selection, size_t limit);
Report mpi_view(const Selection& selection, size_t limit);
Report serial_view(const Selection& selection, size_t limit);
/// `width` is the terminal's, or 0.
Report timeline_view(const Selection& selection, size_t width, size_t limit);
Report sql_view(const Selection& selection, const std::string& sql, size_t limit);

Table top_table(const Selection& selection, const Groups& groups, const std::vector<Dimension>& dimensions,
                size_t limit);
/// Seconds, or a count for an event.
Unit metric_unit(const Selection& selection);
inline double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace candor
