// Completes stacks that are larger than the kernel's copy, from snapshots of the running thread.
//
//   snapshot before      sample      snapshot after
//   ------|----------------*---------------|------> time
//
// The thread moves on between a sample and a snapshot, so no snapshot is proof. One is
//
//   anchored  if the outermost return addresses of the kernel's copy are still in their slots,
//   whole     if it leads on from there to a root, by return addresses that each follow a call,
//   usable    if it is both.
//
// Of two usable snapshots that differ, the one that agrees with more of the copy is believed. If neither
// does, the stack is partial. Where both are whole and alike but have moved on from the sample's innermost
// calls, they are believed if an anchored snapshot has shown the same calls under the same callers before.
//
// A kernel in assembly can have a frame larger than the copy, and a driver that calls it and other kernels in
// turn. Snapshots then differ only in the calls that the same functions are at. They count as alike, and each
// such frame is at the start of its function, since its line is unknown.
//
// Callers that change faster than the snapshots would still get through, and the commoner caller more often.
// So each thread has a running rate at which consecutive snapshots differ, and while that is high, none of
// its stacks is recovered, whoever the caller.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "collector/stacks/stack_snapshot.h"
#include "collector/unwind/last_walk.h"

namespace candor {

/// The evidence about one thread's outer frames.
class Recovery {
 public:
  /// Takes a new snapshot, and keeps the previous one.
  void take_snapshot(const Host& host, uint32_t tid);

  /// Call when the process's mappings have changed.
  void forget_last_walk() { last_walk_.clear(); }

  /// Goes on from `cursor`, where the copy that gave `inner` ran out. Afterwards `outer()` holds the
  /// further frames, if any are believed, and `cursor.frame_pointers` counts them in.
  StackEnd complete(Nanos time, Cursor& cursor, std::span<const Frame> inner, CodeMap& code);
  std::span<const Frame> outer() const { return outer_; }
  /// The newest snapshot, if it has those frames too.
  StackSnapshot* newest_with_outer() { return newest_has_outer_ ? &snapshots_[newest_].stack : nullptr; }
  /// Whether many snapshots have shown that the callers seldom change.
  bool callers_are_steady() const;

  size_t memory() const {
    return snapshots_[0].stack.memory() + snapshots_[1].stack.memory() + last_walk_.memory();
  }

 private:
  /// With the last walk through it, since most samples of a batch ask for the same one.
  struct WalkedSnapshot {
    StackSnapshot stack;
    std::optional<Cursor> walked_from;
    std::vector<Frame> frames;
    StackEnd end = StackEnd::exact;
    bool frame_pointers = false;
    uint64_t hash = 0;  // Of `frames`

    void walk(const Cursor& cursor, CodeMap& code, LastWalk& last_walk);
    /// How many return addresses of `inner` agree, counting from the outermost.
    size_t agreement(std::span<const Frame> inner);
  };
  struct Evidence;

  void update_change_rate(bool callers_differ);

  WalkedSnapshot snapshots_[2];
  LastWalk last_walk_;  // Through either
  size_t newest_ = 0;
  bool newest_is_rated_ = false;  // It has counted towards `change_rate_`.
  double change_rate_ = 0;
  int snapshots_rated_ = 0;
  bool unstable_ = false;
  std::array<uint64_t, 61> confirmed_{};  // Hashes of an anchor with its callers, each at its remainder
  std::span<const Frame> outer_;
  bool newest_has_outer_ = false;
  std::vector<Frame> without_line_;  // For `outer_`, where it is not a snapshot's
};

/// Reads the registers that `cursor` has only located, while `memory` is still there.
void load_saved_registers(Cursor& cursor, StackMemory& memory);

}  // namespace candor
