// Shares the waiting of a group of threads among those of them that are busy.
//
// Time is cut into slots. First every stretch of the group is added, as waiting or as busy. Then each busy
// stretch claims its part of the waiting in its slots:
//
//   blame = own time in the slot * waiting in the slot / max(busy in the slot, length of the slot)
//
// So where the group has less than one busy thread, the rest of the waiting is nobody's fault, and is
// unexplained. Blame and unexplained waiting add up to the waiting.
#pragma once

#include <string_view>
#include <vector>

#include "viewer-core/store/blocks.h"

namespace candor {

class BlamePool {
 public:
  enum class State : uint8_t {
    waiting,
    busy,
    /// Asleep for an unknown reason: waiting as far as others are busy, and otherwise the one that they wait
    /// for
    unsure,
  };
  struct Claim {
    Nanos amount = 0;
    Nanos saving = 0;  // The amount for each thread of the group: elapsed time

    Claim times(double factor) const;
  };

  /// The shortest slot, of at least `period`, with which pools that last `length` in all fit into memory.
  static Nanos slot_for(Nanos length, Nanos period);

  /// Time outside `span` counts for nothing.
  BlamePool(TimeSpan span, Nanos slot_length);

  /// `threads` is how many threads the stretch stands for.
  void add(TimeSpan stretch, State state, double threads = 1);
  /// Adds all that was added to another pool of the same span and slots, whose `bytes` these are.
  void add(std::string_view others_bytes);
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(slots_.data()), slots_.size() * sizeof(Slot)};
  }
  Nanos end() const { return span_.to; }
  Nanos slot_length() const { return slot_length_; }
  /// Call it once, between adding and asking. The answers are for stretches of one thread.
  void settle();

  /// For a stretch that was added as busy or unsure.
  Claim blame(TimeSpan stretch, State state) const;
  /// For a stretch that was added as waiting.
  Claim unexplained(TimeSpan stretch) const;
  /// The share of an unsure stretch in which nobody else was busy.
  double alone_share(TimeSpan stretch) const;

 private:
  /// Mean numbers of threads
  struct Slot {
    float waiting = 0;
    float busy = 0;
    float unsure = 0;  // Once settled: the share of the unsure time that counts as busy
  };

  template <class Visit>
  void for_each_slot(TimeSpan stretch, Visit visit) const;

  TimeSpan span_;
  Nanos slot_length_;
  std::vector<Slot> slots_;
};

}  // namespace candor
