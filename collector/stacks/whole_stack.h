// The stack of one sample.
#pragma once

#include <span>

#include "collector/unwind/unwinder.h"

namespace candor {

/// In pieces, each innermost first. They are valid until the next stack is taken.
struct WholeStack {
  std::span<const uint64_t> kernel;
  std::span<const Frame> inner;
  std::span<const Frame> outer;  // Recovered from the live process
  StackEnd end = StackEnd::exact;
  bool frame_pointers = false;
};

}  // namespace candor
