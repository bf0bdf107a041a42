// The stack of one sample.
#pragma once

#include <memory>
#include <span>

#include "collector/unwind/unwinder.h"

namespace candor {

struct PythonFrame {
  std::shared_ptr<const PythonFunction> function;
  uint32_t line = 0;   // Zero if unknown
  uint32_t depth = 0;  // Of the native frame that runs it, counted from the outermost

  /// Whether it stands for one or more frames that are unknown.
  bool is_gap() const { return !function; }
};

/// In pieces, each innermost first. They are valid until the next stack is taken.
struct WholeStack {
  std::span<const uint64_t> kernel;
  std::span<const Frame> inner;
  std::span<const Frame> outer;  // Recovered from the live process
  StackEnd end = StackEnd::exact;
  bool frame_pointers = false;
  std::span<const PythonFrame> python;  // Unlike the others, outermost first
};

}  // namespace candor
