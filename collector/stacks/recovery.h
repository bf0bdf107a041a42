// Completes stacks that are larger than the kernel's copy, from the memory of the running thread.
//
//   look N-1         sample          look N
//   ---|---------------*---------------|---> time
//
// The thread moves on between a sample and a look, so no look is proof. A look is a witness if the
// outermost return addresses of the copy are still in their slots, and it leads on from them to a root
// by return addresses that each follow a call. Of two witnesses that differ, the one that agrees with
// more of the copy is believed; if neither does, the stack is partial.
//
// Callers that change faster than the looks would still get through, and the commoner caller more often.
// So each thread has a running rate at which consecutive looks differ, and while that is high, none of
// its stacks is recovered, whoever the caller.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "collector/stacks/stack_snapshot.h"
#include "collector/unwind/unwinder.h"

namespace candor {

/// The evidence about one thread's outer frames.
class Recovery {
 public:
  /// Takes a new look, and keeps the previous one.
  void look(uint32_t tid);

  /// Goes on from `cursor`, where the copy that gave `inner` ran out. Afterwards `outer()` holds the
  /// further frames, if any are believed, and `cursor.frame_pointers` counts them in.
  StackEnd complete(Nanos time, Cursor& cursor, std::span<const Frame> inner, CodeMap& code);
  std::span<const Frame> outer() const { return outer_; }
  /// Whether many looks have shown that the callers seldom change.
  bool calm() const;

  size_t memory() const { return witnesses_[0].memory.memory() + witnesses_[1].memory.memory(); }

 private:
  struct Witness {
    LiveMemory memory;
    // The last walk through `memory`. Most samples of a batch ask for the same one.
    std::optional<Cursor> from;
    std::vector<Frame> frames;
    StackEnd end = StackEnd::exact;
    bool frame_pointers = false;

    void walk(const Cursor& cursor, CodeMap& code);
    /// How many return addresses of `inner` agree, counting from the outermost.
    size_t agreement(std::span<const Frame> inner);
  };

  Witness witnesses_[2];
  size_t newest_ = 0;
  bool rated_ = false;  // The newest look has counted towards `change_rate_`.
  double change_rate_ = 0;
  int looks_rated_ = 0;
  bool unstable_ = false;
  std::span<const Frame> outer_;
};

/// Reads the registers that `cursor` has only located, while `memory` is still there.
void load_saved_registers(Cursor& cursor, StackMemory& memory);

}  // namespace candor
