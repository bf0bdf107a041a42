// The samples of some ranks of a job that has a summary.
//
// They are indexed alone, and then put into a copy of the summary's tables. So all that is concluded from the
// whole job stays as it is: its timeline, threads, warnings and blame, and which code is the user's.
#pragma once

#include "viewer-core/ingest/index.h"

namespace candor {

/// Not while a recording grows.
bool can_zoom(const Index& summary);

/// An index with the samples of the recordings that `chosen` marks, by id. Throws DamagedIndex if those are
/// no longer what the summary was made from.
Index open_zoom(const IndexSettings& settings, const Index& summary, const std::vector<bool>& chosen);

}  // namespace candor
