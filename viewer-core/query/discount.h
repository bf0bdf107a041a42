// Takes the machine out of a comparison: its pace, and the time that other programs took.
//
// A slower machine slows all functions alike, and a regression slows a few. So a run's *pace* is the factor
// by which most of its functions differ from the baselines' mean:
//
//             flux   eos    limit  assemble
//   ratio     1.10   1.49   1.10   1.11        pace 1.10; eos has grown by 1.35
//
// A change to all code looks the same as a slower machine. So this is a second opinion beside the times as
// measured, and never replaces them.
#pragma once

#include <span>

#include "viewer-core/query/tally.h"

namespace candor {

inline constexpr double kMostPace = 0.15;  // No more than this is put down to the machine, either way.

struct Discounted {
  Tally now;
  std::vector<Tally> baselines;
  double pace = 1;  // Of `now`
  /// False where one function has most of the time. The baselines then keep their own paces.
  bool pace_is_reliable = false;
};

Discounted discount_machine(const Tally& now, std::span<const Tally> baselines);

}  // namespace candor
