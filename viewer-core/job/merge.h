// Puts the sums of a job's parts together into its summary. No sample is read.
#pragma once

#include "viewer-core/job/parts.h"

namespace candor {

struct PartPaths {
  std::vector<std::string> reduced;  // From `reduce_part`, in order
  std::vector<std::string> blamed;   // From `blame_part`
};

/// Fills an empty database. `state` is from `add_states`.
void merge_parts(const JobPlan& plan, const PartPaths& parts, IngestState state, Database& database);

}  // namespace candor
