#include "collector/stacks/python/evaluator_frames.h"

#include <algorithm>
#include <ranges>

namespace candor::python {
namespace {

std::vector<uint64_t> registers_of(const Cursor& cursor, StackMemory& memory) {
  std::vector<uint64_t> words(kRegisterWords);
  for (size_t i = 0; i < kRegisterWords; ++i)
    if (!memory.read_register(cursor.registers, arch::kCalleeSaved[i], words[i])) words[i] = 0;
  return words;
}

bool holds_saved_register(const Registers& caller, uint64_t address) {
  return std::ranges::any_of(arch::kCalleeSaved, [&](unsigned number) {
    return (caller.in_memory & Registers::bit(number)) != 0 && caller.values[number] == address;
  });
}

/// Walks on until `walked` has the frame `index` of `stack.inner`. False if it goes another way.
bool walk_to(size_t index, const WholeStack& stack, Cursor& cursor, CodeMap& code, StackMemory& memory,
             std::vector<Frame>& walked) {
  if (index >= stack.inner.size()) return false;
  unwind_callers(cursor, code, memory, walked, index + 1);
  return walked.size() == index + 1 && walked.back().slot == stack.inner[index].slot;
}

}  // namespace

std::vector<EvaluatorFrame> find_evaluator_frames(const WholeStack& stack, const CodeFile& interpreter) {
  std::vector<EvaluatorFrame> found;
  const size_t native_frames = stack.outer.size() + stack.inner.size();
  uint32_t depth = 0;
  for (const std::span<const Frame> part : {stack.outer, stack.inner})
    for (const Frame& frame : std::views::reverse(part)) {
      if (frame.place.code == &interpreter && interpreter.python()->is_in_evaluator(frame.place.address))
        found.push_back({depth, frame.place.address, depth + 1 == native_frames});
      ++depth;
    }
  return found;
}

void read_words(std::span<EvaluatorFrame> frames, const WholeStack& stack, Cursor cursor, CodeMap& code,
                StackMemory& memory) {
  const size_t native_frames = stack.outer.size() + stack.inner.size();
  std::vector<Frame> walked{stack.inner.front()};
  for (EvaluatorFrame& frame : std::views::reverse(frames)) {
    const size_t index = native_frames - 1 - frame.depth;
    if (!walk_to(index, stack, cursor, code, memory, walked)) return;
    std::vector<uint64_t> words = registers_of(cursor, memory);
    const uint64_t bottom = cursor.registers.sp();
    if (!walk_to(index + 1, stack, cursor, code, memory, walked)) return;

    // At the start and the end of a function, its registers are still or again its caller's.
    const std::vector<uint64_t> of_caller = registers_of(cursor, memory);
    for (size_t i = 0; i < kRegisterWords && frame.is_innermost; ++i)
      if (words[i] == of_caller[i]) words[i] = 0;
    for (uint64_t at = bottom; at < cursor.registers.sp() && words.size() < kMaxWords; at += sizeof at) {
      uint64_t word = 0;
      words.push_back(!holds_saved_register(cursor.registers, at) && memory.read(at, word) ? word : 0);
    }
    // Compiled code does not keep the interpreter's registers up to date.
    const CodeFile* callee = index > 0 ? stack.inner[index - 1].place.code : nullptr;
    if (!callee || callee->module().kind != ModuleKind::anonymous) frame.words = std::move(words);
  }
}

}  // namespace candor::python
