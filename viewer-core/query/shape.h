// Which rows of a table or tree are shown, and in what order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace candor {

enum class SortKey : uint8_t { self, total };

struct Shape {
  size_t limit = 0;         // Rows; zero for all
  size_t depth = SIZE_MAX;  // Levels
  double min_share = 0;
  std::optional<SortKey> sort;  // Nothing: the view's own order

  bool has_share(double part, double whole) const { return part >= min_share * whole; }
};

}  // namespace candor
