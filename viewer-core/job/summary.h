// The summary of a job: an index that has sums by thread and by stack in place of samples.
//
// Any number of processes can build it together. They share the steps of parts.h through a folder in the
// result, and the last step is merge.h.
#pragma once

#include "viewer-core/ingest/index.h"
#include "viewer-core/job/shared_work.h"

namespace candor {

/// Up to this many recordings, an index with every sample is quick enough.
inline constexpr size_t kMostRecordingsWithoutSummary = 64;

// Throughout, `settings` name one result.

bool is_big_job(const IndexSettings& settings);
/// Whether it has one, current or not.
bool has_summary(const IndexSettings& settings);

/// Builds it unless it is current, with any other processes that are doing so. What an earlier attempt has
/// finished is not done again. Where it cannot be kept, it is temporary.
Index open_summary(const IndexSettings& settings, const Sharing& sharing);
/// The same for the processes that a launcher has started, but it throws where it cannot be kept, and returns
/// only its path. `launch` is the launcher's id for them, and may be empty.
std::string share_summary(const IndexSettings& settings, const Sharing& sharing, const std::string& launch);

}  // namespace candor
