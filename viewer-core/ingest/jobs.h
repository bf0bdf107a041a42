// Decides which recordings make up a result, and what is wrong with them as a set.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "viewer-core/ingest/recording.h"

namespace candor {

struct Assembly {
  std::vector<Recording> recordings;  // By rank
  std::vector<Loss> losses;           // rank_missing, mixed_jobs, duplicate_ignored, and unreadable ranks
};

/// A recording that is there twice counts once. Of several jobs in one result folder, only the newest
/// counts, so that an old rank never fills in for a missing one. Throws if nothing is readable.
Assembly assemble(const std::vector<std::string>& results);

/// What any part of a result must know of the whole, to be indexed alone.
struct JobFrame {
  Nanos origin = INT64_MAX;  // Time zero of the index, as CLOCK_REALTIME
  Nanos end = 0;
  Nanos period = 0;  // The shortest slot that is of use for blame
  size_t recordings = 0;
  std::vector<std::string> events;  // Of all recordings

  /// A recording's time zero in the time of the index.
  Nanos offset_of(const Run& run) const { return std::max(run.start_realtime, origin) - origin; }
};

JobFrame frame_of(const std::vector<Recording>& recordings);

inline constexpr size_t kLongestRankList = 120;

/// `0-3,7`, from sorted numbers; cut short after about `longest` characters.
std::string rank_list(const std::vector<uint32_t>& ranks, size_t longest = kLongestRankList);

}  // namespace candor
