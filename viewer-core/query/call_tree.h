// Stacks merged into a tree of functions, from the roots down or from the leaves up.
#pragma once

#include <vector>

#include "viewer-core/query/selection.h"
#include "viewer-core/query/shape.h"

namespace candor {

enum class Direction : uint8_t { top_down, bottom_up };

struct CallNode {
  uint32_t parent = 0;
  uint32_t function = 0;
  uint32_t depth = 0;
  double self = 0;  // Top-down: stacks that end here. Bottom-up: the root's own time.
  double total = 0;
};

struct CallTree {
  std::vector<CallNode> nodes;  // Node 0 is above the roots, and a parent comes before its children.
  double whole = 0;             // Of the selection, including stacks that `focus` leaves out
  size_t omitted = 0;           // Nodes beyond the limit

  /// Each node followed by its children, heaviest first.
  std::vector<uint32_t> in_display_order(SortKey key = SortKey::total) const;
};

/// The heaviest nodes that `shape` allows. With a `focus`, the tree starts at those functions.
CallTree build_call_tree(const Selection& selection, Direction direction, const std::vector<bool>& focus = {},
                         const Shape& shape = {});

}  // namespace candor
