#include "collector/unwind/last_walk.h"

#include <algorithm>

namespace candor {

bool LastWalk::skip(std::vector<Frame>& frames, Registers& registers, StackMemory& memory) {
  // Both walks came here by a plain step from the same code, and so have the same stack pointer.
  if (position_ < 2 || frames.size() < 2) return false;
  if (frames[frames.size() - 2].place != frames_[position_ - 1].place) return false;
  const auto next = std::ranges::lower_bound(checkpoints_, position_ - 1, {}, &Checkpoint::frame);
  if (next == checkpoints_.end() || next->frame <= position_) return false;
  if (frames.size() + next->frame - position_ >= kMaxStackFrames) return false;

  const auto shared = std::span(frames_).subspan(position_ + 1, next->frame - position_);
  for (const Frame& frame : shared) {
    if (memory.holds(frame.slot, frame.word)) continue;
    position_ = &frame - frames_.data();
    return false;
  }

  // A register that one of the shared frames has saved lies above our stack pointer. The others stay ours.
  const uint64_t sp = registers.sp();
  const Registers& there = next->registers;
  for (const uint8_t number : arch::kCalleeSaved)
    if (there.has(number) && !there.has_value(number) && there.values[number] >= sp)
      registers.set_saved_at(number, there.values[number]);
  registers.set(arch::kStackPointer, there.sp());
  registers.set(arch::kProgramCounter, there.pc());
  frames.insert(frames.end(), shared.begin(), shared.end());
  position_ = next->frame;
  return true;
}

void LastWalk::finish(const std::vector<Frame>& frames) {
  checkpoints_.swap(next_checkpoints_);
  next_checkpoints_.clear();
  std::erase_if(checkpoints_,
                [&](const Checkpoint& checkpoint) { return checkpoint.frame >= frames.size(); });
  frames_.assign(frames.begin(), frames.end());
  position_ = 0;
}

}  // namespace candor
