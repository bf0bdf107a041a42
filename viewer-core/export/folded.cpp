#include <fmt/format.h>

#include <cmath>

#include "schemas/base/text.h"
#include "viewer-core/export/export.h"
#include "viewer-core/query/call_tree.h"

namespace candor {

void export_folded(const Selection& selection, const Completeness& completeness, std::FILE* out) {
  const CallTree tree = build_call_tree(selection, Direction::top_down);
  const double scale = selection.metric_is_time() ? 1e6 : 1;
  std::string line = truncation_frame(completeness);
  if (tree.nodes.size() == 1 && !line.empty()) fmt::print(out, "{} 0\n", line);
  std::vector<size_t> lengths{line.size()};  // Of the line before the frame at each depth
  for (const uint32_t id : tree.in_display_order()) {
    const CallNode& node = tree.nodes[id];
    std::string name = printable(selection.profile().functions[node.function].name);
    std::ranges::replace(name, ';', ':');
    lengths.resize(node.depth + 1);
    line.resize(lengths.back());
    line.append(line.empty() ? "" : ";").append(name);
    lengths.push_back(line.size());
    if (const int64_t value = std::llround(node.self * scale); value > 0)
      fmt::print(out, "{} {}\n", line, value);
  }
}

}  // namespace candor
