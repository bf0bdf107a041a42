// Decides which recordings make up a result, and what is wrong with them as a set.
#pragma once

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

/// `0-3,7`, from sorted numbers; cut short if it gets long.
std::string rank_list(const std::vector<uint32_t>& ranks);

}  // namespace candor
