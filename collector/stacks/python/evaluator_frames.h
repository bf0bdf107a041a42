// Finds the native frames that run bytecode, with what their registers held when the sample was taken.
#pragma once

#include <vector>

#include "collector/stacks/whole_stack.h"
#include "collector/tasks/address_space.h"

namespace candor::python {

/// A frame of `_PyEval_EvalFrameDefault`.
struct EvaluatorFrame {
  uint32_t depth = 0;         // How many native frames lie outside it
  uint64_t address = 0;       // In the interpreter's file
  bool is_innermost = false;  // Of all native frames
  /// Zero if it is in the sample's own copy of the stack. For a recovered frame, a hash of it and its
  /// callees.
  uint64_t recovered_path = 0;
  /// Its variables: the registers that survive calls, and then its part of the stack. Zero stands for one
  /// that is unknown. Those of a recovered frame are from after the sample.
  std::vector<uint64_t> words;
};

inline constexpr size_t kRegisterWords = arch::kCalleeSaved.size();
inline constexpr size_t kMaxWords = 128;

/// Outermost first, and without their words.
std::vector<EvaluatorFrame> find_evaluator_frames(const WholeStack& stack, const CodeFile& interpreter);

/// These repeat the walk that led from `cursor` to `stack.inner` or `stack.outer`, to fill in the words.
void read_inner_words(std::span<EvaluatorFrame> frames, const WholeStack& stack, const Cursor& cursor,
                      CodeMap& code, StackMemory& memory);
void read_outer_words(std::span<EvaluatorFrame> frames, const WholeStack& stack, const Cursor& cursor,
                      CodeMap& code, StackMemory& memory);

}  // namespace candor::python
