#include "collector/stacks/python/evaluator_frames.h"

#include <algorithm>
#include <ranges>

namespace candor::python {
namespace {

bool holds_saved_register(const Registers& caller, uint64_t address) {
  return std::ranges::any_of(arch::kCalleeSaved, [&](unsigned number) {
    return (caller.in_memory & Registers::bit(number)) != 0 && caller.values[number] == address;
  });
}

/// Goes along a part of a stack once more, stopping where it is asked to.
class SecondWalk {
 public:
  /// `cursor` is at the frame before `callers`.
  SecondWalk(std::span<const Frame> callers, const Cursor& cursor, CodeMap& code, StackMemory& memory)
      : callers_(callers), cursor_(cursor), code_(code), memory_(memory) {}

  /// Those of the frame that lies `steps` from the start. Empty if the walk goes another way.
  std::vector<uint64_t> words_after(size_t steps, bool is_innermost) {
    if (!walk_to(steps)) return {};
    std::vector<uint64_t> words = registers();
    const uint64_t bottom = cursor_.registers.sp();
    if (!walk_to(steps + 1)) return {};

    // At the start and the end of a function, its registers are still or again its caller's.
    const std::vector<uint64_t> of_caller = registers();
    for (size_t i = 0; i < kRegisterWords; ++i)
      if (is_innermost && words[i] == of_caller[i]) words[i] = 0;
    for (uint64_t at = bottom; at < cursor_.registers.sp() && words.size() < kMaxWords; at += sizeof at) {
      uint64_t word = 0;
      const bool is_own = !holds_saved_register(cursor_.registers, at);
      words.push_back(is_own && memory_.read(at, word) ? word : 0);
    }
    return words;
  }

 private:
  bool walk_to(size_t steps) {
    if (steps == 0) return true;
    if (steps > callers_.size()) return false;
    unwind_callers(cursor_, code_, memory_, walked_, steps);
    return walked_.size() == steps && walked_.back().slot == callers_[steps - 1].slot;
  }

  std::vector<uint64_t> registers() {
    std::vector<uint64_t> words(kRegisterWords);
    for (size_t i = 0; i < kRegisterWords; ++i)
      if (!memory_.read_register(cursor_.registers, arch::kCalleeSaved[i], words[i])) words[i] = 0;
    return words;
  }

  std::span<const Frame> callers_;
  Cursor cursor_;
  CodeMap& code_;
  StackMemory& memory_;
  std::vector<Frame> walked_;
};

bool is_evaluator(const Frame& frame, const CodeFile& interpreter) {
  return frame.place.code == &interpreter && interpreter.python()->is_in_evaluator(frame.place.address);
}

/// Code from the interpreter's own compiler does not keep the evaluator's variables up to date.
bool is_generated(const Frame& frame) {
  return frame.place.code && frame.place.code->module().kind == ModuleKind::anonymous;
}

/// From 3.13, such code can stand in the place of an evaluator, or hide it by ending the stack.
bool is_compiled_python(std::span<const Frame> frames, size_t index, const CodeFile& interpreter) {
  constexpr int kFirstWithCompiler = 13;
  if (!is_generated(frames[index]) || interpreter.python()->minor_version < kFirstWithCompiler) return false;
  const bool is_trampoline = index > 0 && is_evaluator(frames[index - 1], interpreter);
  if (is_trampoline) return false;
  if (index + 1 == frames.size()) return true;
  const Frame& caller = frames[index + 1];
  return caller.place.code == &interpreter && !is_evaluator(caller, interpreter);
}

}  // namespace

std::vector<EvaluatorFrame> find_evaluator_frames(const WholeStack& stack, const CodeFile& interpreter) {
  std::vector<EvaluatorFrame> found;
  auto depth = static_cast<uint32_t>(stack.outer.size() + stack.inner.size());
  for (size_t i = 0; i < stack.inner.size(); ++i) {
    const Frame& frame = stack.inner[i];
    --depth;
    if (is_evaluator(frame, interpreter) || is_compiled_python(stack.inner, i, interpreter))
      found.push_back({depth, frame.place.address, i == 0});
  }
  // The first recovered frame is left out of the path: a driver of several kernels is at another call each
  // time.
  uint64_t path = 1;
  for (const Frame& frame : stack.outer) {
    --depth;
    if (&frame != stack.outer.data()) path = hash_mix(path + frame.slot, frame.word);
    if (is_evaluator(frame, interpreter)) found.push_back({depth, frame.place.address, false, path});
  }
  std::ranges::reverse(found);
  return found;
}

void read_inner_words(std::span<EvaluatorFrame> frames, const WholeStack& stack, const Cursor& cursor,
                      CodeMap& code, StackMemory& memory) {
  SecondWalk walk(stack.inner.subspan(1), cursor, code, memory);
  for (EvaluatorFrame& frame : std::views::reverse(frames)) {
    if (frame.recovered_path != 0) return;
    const size_t steps = stack.outer.size() + stack.inner.size() - 1 - frame.depth;
    const bool runs_compiled_code =
        is_generated(stack.inner[steps]) || (steps > 0 && is_generated(stack.inner[steps - 1]));
    if (!runs_compiled_code) frame.words = walk.words_after(steps, frame.is_innermost);
  }
}

void read_outer_words(std::span<EvaluatorFrame> frames, const WholeStack& stack, const Cursor& cursor,
                      CodeMap& code, StackMemory& memory) {
  SecondWalk walk(stack.outer, cursor, code, memory);
  for (EvaluatorFrame& frame : std::views::reverse(frames)) {
    if (frame.recovered_path == 0) continue;
    const size_t steps = stack.outer.size() - frame.depth;
    if (steps > 1 && !is_generated(stack.outer[steps - 2])) frame.words = walk.words_after(steps, false);
  }
}

}  // namespace candor::python
