// A function's name and extent.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schemas/base/text.h"

namespace candor {

struct Symbol {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string name;  // Mangled; empty for a function that only the unwind table knows

  /// Where several functions were folded into this one, `name` has them all, with zero bytes between.
  std::vector<std::string_view> names() const { return split(name, '\0'); }
  bool contains(uint64_t address) const { return address - start < size; }
  bool operator==(const Symbol&) const = default;
};

}  // namespace candor
