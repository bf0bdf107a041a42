// The tree from the roots down has at most a node for each frame that is stored. The one from the leaves up
// can have the square of that, so it is grown from the first, heaviest node first, and only as far as it is
// shown.
#include "viewer-core/query/call_tree.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

namespace candor {
namespace {

/// Merges stacks by their functions. Each stored frame is looked at once for each way to show it.
class TopDownBuilder {
 public:
  TopDownBuilder(const Selection& selection, const std::vector<bool>& focus)
      : selection_(selection), profile_(selection.profile()), focus_(focus) {}

  CallTree build() {
    for (const Entry& entry : selection_.totals()) {
      const double value = selection_.value(entry.amounts);
      if (value == 0) continue;
      tree_.whole += value;
      const uint32_t node = node_of(entry);
      tree_.nodes[node].self += value;
      tree_.nodes[node].total += value;
    }
    for (size_t id = tree_.nodes.size() - 1; id > 0; --id)
      tree_.nodes[tree_.nodes[id].parent].total += tree_.nodes[id].total;
    return std::move(tree_);
  }

 private:
  static constexpr uint32_t kNotYet = UINT32_MAX;

  /// Zero as long as the focus has not been reached.
  uint32_t child_of(uint32_t parent, uint32_t function) {
    if (parent == 0 && !focus_.empty() && !focus_[function]) return 0;
    const uint32_t child = children_.intern({parent, function});
    if (child == tree_.nodes.size())
      tree_.nodes.push_back({parent, function, parent == 0 ? 0 : tree_.nodes[parent].depth + 1});
    return child;
  }

  uint32_t node_of(const Entry& entry) {
    const bool is_folded = selection_.folds(entry.stack);
    const bool is_partial = kind_of(entry.end) == StackKind::partial;
    std::vector<uint32_t>& known = nodes_by_stack_[is_folded][is_partial];
    if (known.empty()) {
      known.assign(profile_.stacks.size(), kNotYet);
      known[0] = is_partial ? child_of(0, selection_.partial_root().function) : 0;
    }
    new_stacks_.clear();
    for (uint32_t stack = entry.stack; known[stack] == kNotYet; stack = profile_.stacks[stack].parent)
      new_stacks_.push_back(stack);
    std::ranges::reverse(new_stacks_);
    for (const uint32_t stack : new_stacks_) {
      uint32_t node = known[profile_.stacks[stack].parent];
      const auto frames = profile_.frames_at(profile_.stacks[stack].location);
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
        if (selection_.shows(*frame, is_folded)) node = child_of(node, frame->function);
      known[stack] = node;
    }
    return known[entry.stack];
  }

  const Selection& selection_;
  const Profile& profile_;
  const std::vector<bool>& focus_;
  CallTree tree_{{CallNode()}};
  Interner<StackNode> children_;
  std::array<std::array<std::vector<uint32_t>, 2>, 2> nodes_by_stack_;
  std::vector<uint32_t> new_stacks_;
};

CallTree heaviest_part(const CallTree& all, const Shape& shape) {
  std::vector<uint32_t> kept;
  for (uint32_t id = 1; id < all.nodes.size(); ++id)
    if (all.nodes[id].depth < shape.depth && shape.has_share(all.nodes[id].total, all.whole))
      kept.push_back(id);
  CallTree part{{CallNode()}, all.whole};
  if (shape.limit != 0 && kept.size() > shape.limit) {
    // No child outweighs its parent, and ties go to the parent, so the heaviest nodes form a tree.
    std::ranges::stable_sort(kept, std::greater(), [&](uint32_t id) { return all.nodes[id].total; });
    part.omitted = kept.size() - shape.limit;
    kept.resize(shape.limit);
  }
  std::vector<uint32_t> new_ids(all.nodes.size());
  for (const uint32_t id : kept) {
    new_ids[id] = part.nodes.size();
    part.nodes.push_back(all.nodes[id]);
    part.nodes.back().parent = new_ids[all.nodes[id].parent];
  }
  return part;
}

class BottomUpBuilder {
 public:
  BottomUpBuilder(const CallTree& top_down, const Shape& shape) : source_(top_down), shape_(shape) {}

  CallTree build(const std::vector<bool>& focus) {
    std::vector<uint32_t> start_of(
        source_.nodes.size());  // The innermost node in focus, on the way to the root
    std::map<uint32_t, double> self_by_function;
    for (uint32_t id = 1; id < start_of.size(); ++id) {
      const CallNode& node = source_.nodes[id];
      start_of[id] = focus.empty() || focus[node.function] ? id : start_of[node.parent];
      if (node.self == 0 || start_of[id] == 0) continue;
      paths_.push_back({start_of[id], node.self});
      if (start_of[id] == id) self_by_function[node.function] += node.self;
    }

    std::vector<Branch> waiting;
    const auto is_lighter = [](const Branch& a, const Branch& b) {
      return std::pair(a.node.total, b.node.depth) < std::pair(b.node.total, a.node.depth);
    };
    const auto add_waiting = [&](const Branch& branch) {
      waiting.push_back(branch);
      std::ranges::push_heap(waiting, is_lighter);
    };
    CallTree tree{{CallNode()}, source_.whole};
    split(paths_, {}, add_waiting);
    while (!waiting.empty() && (shape_.limit == 0 || tree.nodes.size() <= shape_.limit)) {
      std::ranges::pop_heap(waiting, is_lighter);
      Branch branch = waiting.back();
      waiting.pop_back();
      if (branch.node.depth == 0) branch.node.self = self_by_function[branch.node.function];
      const auto id = static_cast<uint32_t>(tree.nodes.size());
      tree.nodes.push_back(branch.node);
      split(to_callers(branch.paths), {.parent = id, .depth = branch.node.depth + 1}, add_waiting);
    }
    tree.omitted = count_nodes(std::move(waiting));
    return tree;
  }

 private:
  /// Time on its way to the root. It has got as far as a node of the top-down tree.
  struct Path {
    uint32_t at;
    double value;
  };
  struct Branch {
    CallNode node;
    std::span<Path> paths;  // In `paths_`; all are at the node's function.
  };

  /// Moves each path up one frame. Returns those that have not ended, and those that met as one.
  std::span<Path> to_callers(std::span<Path> paths) const {
    for (Path& path : paths) path.at = source_.nodes[path.at].parent;
    if (!std::ranges::is_sorted(paths, {}, &Path::at)) std::ranges::sort(paths, {}, &Path::at);
    size_t count = 0;
    for (const Path path : paths) {
      if (count > 0 && paths[count - 1].at == path.at)
        paths[count - 1].value += path.value;
      else if (path.at != 0)
        paths[count++] = path;
    }
    return paths.first(count);
  }

  /// Visits a branch like `node` for each function that paths are at, if the shape allows it.
  void split(std::span<Path> paths, CallNode node, const auto& visit) const {
    if (node.depth >= shape_.depth) return;
    const auto function_at = [&](const Path& path) { return source_.nodes[path.at].function; };
    if (!std::ranges::is_sorted(paths, {}, function_at)) std::ranges::sort(paths, {}, function_at);
    for (auto first = paths.begin(), last = first; first != paths.end(); first = last) {
      node.function = function_at(*first);
      for (node.total = 0; last != paths.end() && function_at(*last) == node.function; ++last)
        node.total += last->value;
      if (shape_.has_share(node.total, source_.whole)) visit(Branch{node, {first, last}});
    }
  }

  /// Of these branches and all that would grow from them.
  size_t count_nodes(std::vector<Branch> branches) const {
    size_t count = 0;
    while (!branches.empty()) {
      const Branch branch = branches.back();
      branches.pop_back();
      if (branch.paths.size() == 1) {
        count +=
            std::min<size_t>(source_.nodes[branch.paths[0].at].depth + 1, shape_.depth - branch.node.depth);
        continue;
      }
      ++count;
      split(to_callers(branch.paths), {.depth = branch.node.depth + 1},
            [&](const Branch& next) { branches.push_back(next); });
    }
    return count;
  }

  const CallTree& source_;
  const Shape& shape_;
  std::vector<Path> paths_;
};

}  // namespace

CallTree build_call_tree(const Selection& selection, Direction direction, const std::vector<bool>& focus,
                         const Shape& shape) {
  if (direction == Direction::top_down) return heaviest_part(TopDownBuilder(selection, focus).build(), shape);
  const std::vector<bool> no_focus;
  return BottomUpBuilder(TopDownBuilder(selection, no_focus).build(), shape).build(focus);
}

std::vector<uint32_t> CallTree::in_display_order(SortKey key) const {
  std::vector<uint32_t> heaviest(nodes.size() - 1);
  std::iota(heaviest.begin(), heaviest.end(), 1);
  std::ranges::stable_sort(heaviest, std::greater(), [&](uint32_t id) {
    return std::pair(key == SortKey::self ? nodes[id].self : 0, nodes[id].total);
  });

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
