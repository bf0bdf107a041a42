// A function's name and extent.
#pragma once

#include <cstdint>
#include <string>

namespace candor {

struct Symbol {
  uint64_t start = 0;
  uint64_t size = 0;
  std::string name;  // Mangled; empty for a function that only the unwind table knows

  bool contains(uint64_t address) const { return address - start < size; }
  bool operator==(const Symbol&) const = default;
};

}  // namespace candor
