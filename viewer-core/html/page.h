// The interactive report: one file that needs nothing else.
#pragma once

#include <cstdio>

#include "viewer-core/html/name_tree.h"
#include "viewer-core/report/comparison.h"

namespace candor {

/// The call trees of a run and of its baselines, joined by the names that survive a rebuild.
class DiffTree {
 public:
  void add(const Selection& selection, bool is_baseline);
  /// A JSON object with at most about `limit` nodes.
  std::string json(size_t limit);
  double cut_share() const { return tree_.cut_share(); }

 private:
  NameTree tree_;
  std::vector<std::array<Nanos, 6>>
      times_;  // By node: CPU, wall and wait now, then summed over the baselines
  Nanos baselines_ = 0;
};

/// `comparison` may be null, and `tree` is then empty.
void write_page(const Selection& selection, const Comparison* comparison, DiffTree& tree, std::FILE* out);

}  // namespace candor
