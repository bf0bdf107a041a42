#include "viewer-core/query/call_tree.h"

#include <algorithm>
#include <numeric>

namespace candor {

CallTree build_call_tree(const Selection& selection, Direction direction, const std::vector<bool>& focus) {
  CallTree tree{{CallNode()}};
  Interner<StackNode> children;
  std::vector<const FrameInfo*> frames;
  for (const Entry& entry : selection.totals()) {
    const double value = selection.value(entry.amounts);
    if (value == 0) continue;
    tree.whole += value;
    selection.stack_of(entry, frames);
    if (direction == Direction::top_down) std::ranges::reverse(frames);
    const auto first = std::ranges::find_if(
        frames, [&](const FrameInfo* frame) { return focus.empty() || focus[frame->function]; });
    const auto innermost = direction == Direction::top_down ? frames.end() - 1 : frames.begin();
    uint32_t node = 0;
    for (auto frame = first; frame != frames.end(); ++frame) {
      const uint32_t child = children.intern({node, (*frame)->function});
      if (child == tree.nodes.size())
        tree.nodes.push_back({node, (*frame)->function, static_cast<uint32_t>(frame - first)});
      node = child;
      tree.nodes[node].total += value;
      if (frame == innermost) tree.nodes[node].self += value;
    }
  }
  return tree;
}

std::vector<uint32_t> CallTree::in_display_order(size_t limit) const {
  // No child outweighs its parent, and ties go to the parent, so the heaviest nodes form a tree.
  std::vector<uint32_t> heaviest(nodes.size() - 1);
  std::iota(heaviest.begin(), heaviest.end(), 1);
  std::ranges::stable_sort(heaviest, std::greater(), [&](uint32_t id) { return nodes[id].total; });
  if (limit != 0 && heaviest.size() > limit) heaviest.resize(limit);

  // Each child goes to the front of its parent's list, lightest first. Zero ends a list.
  std::vector<uint32_t> first_child(nodes.size());
  std::vector<uint32_t> next_sibling(nodes.size());
  for (auto id = heaviest.rbegin(); id != heaviest.rend(); ++id) {
    const uint32_t parent = nodes[*id].parent;
    next_sibling[*id] = first_child[parent];
    first_child[parent] = *id;
  }

  std::vector<uint32_t> order;
  std::vector<uint32_t> pending{first_child[0]};
  while (!pending.empty()) {
    const uint32_t id = pending.back();
    pending.pop_back();
    if (id == 0) continue;
    order.push_back(id);
    pending.push_back(next_sibling[id]);
    pending.push_back(first_child[id]);  // On top, so that children come before siblings
  }
  return order;
}

}  // namespace candor
