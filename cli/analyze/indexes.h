// Chooses the index that answers a request: a job's summary where that can, and else one with samples.
#pragma once

#include <functional>

#include "cli/analyze/request.h"
#include "schemas/base/launcher.h"

namespace candor {

/// Returns what `answer` does. It may be called again with another index, if it throws NeedsSamples.
int answer_from_index(const Request& request, const std::function<int(const Index&)>& answer);

/// For one of the processes that a launcher has started to run `analyze index`.
void index_with_others(const IndexSettings& settings, const RankInfo& process);

}  // namespace candor
