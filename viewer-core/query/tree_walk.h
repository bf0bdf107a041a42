// Sums amounts up the call tree, at a cost that follows the number of its nodes and not the depth of stacks.
#pragma once

#include <algorithm>
#include <utility>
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
      leave(path.back().sum);
      path[path.size() - 2].sum += path.back().sum;
      path.pop_back();
    };
    for (const auto& item : items) {
      while (nodes_[path.back().place].end <= item.place) rise();
      const auto known = static_cast<ptrdiff_t>(path.size());
      for (uint32_t place = item.place; place != path[known - 1].place; place = nodes_[place].parent)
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
  std::vector<uint32_t> next(stacks.size(), 1);  // A subtree's size, and then its first free place
  for (size_t id = stacks.size() - 1; id > 0; --id) next[stacks[id].parent] += next[id];
  nodes_[0].end = std::exchange(next[0], 1);
  for (size_t id = 1; id < stacks.size(); ++id) {
    const auto [parent, location] = stacks[id];
    const uint32_t place = places_[id] = next[parent];
    next[parent] += std::exchange(next[id], place + 1);
    nodes_[place] = {places_[parent], location, next[parent]};
  }
}

}  // namespace candor
