// A thread's last walk, whose outer frames the next one mostly shares.
//
// A plain step depends only on the frame's address and its stack pointer. So once a new walk has reached a
// frame of the last one, the plain steps from there will read the same slots. If those hold the same words,
// they give the same frames, and no rule needs to be looked up. Any other step is made again, from a
// checkpoint:
//
//   frames:   0   1   2   3   4   5   6   7
//   steps:      p   p   p   p   x   p   p   end      p: plain    x: any other
//                           ^ checkpoint    ^ checkpoint
//
// Frames are searched only while their slots rise, so none is reused beyond a signal stack that lies higher.
// It holds only while every address is of the same code, so its owner clears it when mappings change.
#pragma once

#include <vector>

#include "collector/unwind/unwinder.h"

namespace candor {

class LastWalk {
 public:
  void clear() { *this = {}; }
  size_t memory() const { return frames_.capacity() * sizeof(Frame); }

  /// Call before a step from the last of `depth` frames that is not plain, and before the walk's end.
  void note_checkpoint(size_t depth, const Registers& registers) {
    if (depth == 0) return;  // A walk of callers alone starts from a frame that it does not list.
    if (next_checkpoints_.size() < kMostCheckpoints) next_checkpoints_.push_back({depth - 1, registers});
  }
  /// Call after a plain step. Where it can, it adds the frames up to the next checkpoint, moves `registers`
  /// there, and returns true.
  bool skip_shared_frames(std::vector<Frame>& frames, Registers& registers, StackMemory& memory) {
    const Frame& reached = frames.back();
    while (position_ < frames_.size() && frames_[position_].slot < reached.slot) ++position_;
    const bool is_there = position_ < frames_.size() && frames_[position_].slot == reached.slot &&
                          frames_[position_].word == reached.word;
    return is_there && skip(frames, registers, memory);
  }
  /// Makes the walk that has just ended the last one.
  void finish(const std::vector<Frame>& frames);

 private:
  static constexpr size_t kMostCheckpoints = 16;  // Frames beyond the last are walked each time.

  struct Checkpoint {
    size_t frame;
    Registers registers;
  };

  bool skip(std::vector<Frame>& frames, Registers& registers, StackMemory& memory);

  std::vector<Frame> frames_;
  std::vector<Checkpoint> checkpoints_;  // In the order of their frames
  std::vector<Checkpoint> next_checkpoints_;
  size_t position_ = 0;  // The walk has passed the frames before it.
};

}  // namespace candor
