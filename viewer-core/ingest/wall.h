// Turns CPU samples into shares of the wall clock.
//
// Each moment is split among the threads that are in the midst of useful work. A sample says how many
// threads were runnable at its instant. Those that were spinning in a runtime are taken off, judging by
// their own nearest samples. If n remain, the sample stands for 1/n of its weight in wall time. This holds
// for phases of any length, and for thinned samples, since it is an estimate made at random instants.
//
// A thread that was preempted was in the midst of its work too. It gets its part of that time, as far as
// the threads that ran instead have not claimed it. So WallClock keeps an account: time that passes is paid
// in, and each share is paid out. A share is never less than weight / n, and what it gets for preemption is
// at most the balance.
#pragma once

#include <span>
#include <vector>

#include "schemas/format/trace.h"
#include "viewer-core/store/database.h"

namespace candor {

struct WallShare {
  Nanos wall = 0;
  uint16_t working = 0;  // Threads at useful work; zero if the sample is not useful itself
};

class WallClock {
 public:
  explicit WallClock(Nanos period) : period_(period) {}

  /// `samples` are in order of time, and later than those of the previous call.
  std::vector<WallShare> weigh(std::span<const Sample> samples, const std::vector<bool>& useful);

  /// CPU time in spins that begin and end between neighbouring samples. Where there is much of it, threads
  /// change between work and spinning faster than the samples can tell.
  Nanos brief_spinning() const { return brief_spinning_; }

 private:
  Nanos claim(const Sample& sample, int threads);

  Nanos period_;
  Nanos clock_ = 0;
  Nanos unclaimed_ = 0;  // Recent wall time that no sample has got
  Nanos brief_spinning_ = 0;
};

inline constexpr Nanos kShortestSharedSlot = 20 * kMillisecond;

/// The length of the slots in which `recordings` share the wall clock until `end`. One holds several samples
/// of a busy thread, also after thinning, and their number is bounded.
Nanos shared_wall_slot(const Database& database, Nanos end, size_t recordings);

}  // namespace candor
