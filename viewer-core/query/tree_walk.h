// Sums amounts up the call tree, at a cost that follows the number of its nodes and not the depth of stacks.
//
// Each stack gets a place, in preorder. So a stack and all that it calls have the places [place, end):
//
//   place 0   (root)     end 5
//   place 1     main     end 5
//   place 2       f      end 4
//   place 3         g    end 4
//   place 4       h      end 5
//
// A walk takes its items in order of place, and keeps the path from the root to the latest one. A frame whose
// `end` has been reached can have no more items below it, so its sum is final and goes to its parent.
#pragma once

#include <algorithm>
#include <vector>

#include "schemas/format/trace.h"

namespace candor {

/// The stacks, numbered so that each is followed at once by all that it calls.
class Preorder {
 public:
  explicit Preorder(const std::vector<StackNode>& stacks);

  uint32_t place_of(uint32_t stack) const { return places_[stack]; }

  /// `items` have a `place` and an `amount`, and are in order of place. Each frame above them is passed
  /// once to `enter(location)` and then, with the sum of the items below it, to `leave(sum)`.
  template <class Items, class Enter, class Leave>
  void walk(const Items& items, Enter enter, Leave leave) const {
    struct Step {
      uint32_t place = 0;
      decltype(items.front().amount) sum{};
    };
    std::vector<Step> path(1);
    const auto rise = [&] {
      const Step finished = path.back();
      path.pop_back();
      leave(finished.sum);
      path.back().sum += finished.sum;
    };
    for (const auto& item : items) {
      while (nodes_[path.back().place].end <= item.place) rise();
      // The path now ends at an ancestor of the item. Nodes know only their parents, so the rest is found
      // backwards.
      const uint32_t ancestor = path.back().place;
      const auto known = static_cast<ptrdiff_t>(path.size());
      for (uint32_t place = item.place; place != ancestor; place = nodes_[place].parent)
        path.push_back({place});
      std::reverse(path.begin() + known, path.end());
      for (size_t i = known; i < path.size(); ++i) enter(nodes_[path[i].place].location);
      path.back().sum += item.amount;
    }
    while (path.size() > 1) rise();
  }

 private:
  struct Node {
    uint32_t parent = 0;
    uint32_t location = 0;
    uint32_t end = 0;  // The first place that is not below it
  };

  std::vector<uint32_t> places_;
  std::vector<Node> nodes_;  // By place
};

inline Preorder::Preorder(const std::vector<StackNode>& stacks)
    : places_(stacks.size()), nodes_(stacks.size()) {
  // A parent's id is below its children's, so one pass sums the subtrees and another places them.
  std::vector<uint32_t> subtree_size(stacks.size(), 1);
  for (size_t id = stacks.size() - 1; id > 0; --id) subtree_size[stacks[id].parent] += subtree_size[id];

  std::vector<uint32_t> next_child_place(stacks.size());
  next_child_place[0] = 1;
  nodes_[0].end = subtree_size[0];
  for (size_t id = 1; id < stacks.size(); ++id) {
    const auto [parent, location] = stacks[id];
    const uint32_t place = next_child_place[parent];
    const uint32_t end = place + subtree_size[id];
    places_[id] = place;
    nodes_[place] = {places_[parent], location, end};
    next_child_place[id] = place + 1;
    next_child_place[parent] = end;
  }
}

}  // namespace candor
