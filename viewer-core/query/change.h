// How a run differs from its baselines, and how much of that could be chance.
//
// The noise of an amount is the greatest of three bounds: the error of sampling, the spread between the
// baselines, and what a slower machine explains. Only growth beyond it counts as a regression.
#pragma once

#include <algorithm>
#include <span>

#include "viewer-core/query/tally.h"

namespace candor {

/// With fewer baselines the run-to-run noise is unknown, and taken to be this share of each amount.
inline constexpr size_t kBaselinesForNoise = 3;
inline constexpr double kNoiseFloor = 0.1;

/// The share of CPU time that a machine's own slowdown may explain. It is twice as much, since threads that
/// wait for one another lose more than a loop does, but bounded: a different machine must not excuse
/// everything.
inline double machine_noise(double slowdown) { return std::clamp(2 * slowdown, 0.0, 0.25); }

struct Change {
  double baseline = 0;  // The mean
  double value = 0;
  double noise = 0;  // An unchanged program grows by more than this in one run of a hundred.

  double change() const { return value - baseline; }
};

Change compare(Estimate now, std::span<const Estimate> baselines);

/// How much longer the machine took for the speed probe's loop, as a share; zero if unknown.
double probed_slowdown(const Tally& now, std::span<const Tally> baselines);

struct ChangeRow {
  std::string key;   // In the tallies
  std::string name;  // The same, or shorter where that is no less clear
  TallyRow::Kind kind = TallyRow::Kind::work;
  std::array<Change, 3> measures{};
  double total = 0;  // In the new run, with callees

  const Change& operator[](Measure measure) const { return measures[static_cast<size_t>(measure)]; }
};

struct Changes {
  ChangeRow whole;
  std::vector<ChangeRow> rows;  // The largest change in the chosen metric first
  double slowdown = 0;          // Of the machine itself, as a share; zero if unknown
};

Changes compare(const Tally& now, std::span<const Tally> baselines);

}  // namespace candor
