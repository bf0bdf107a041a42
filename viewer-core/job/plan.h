// Which recordings a job has, and how they are cut into parts that can be reduced side by side.
#pragma once

#include "viewer-core/ingest/jobs.h"

namespace candor {

/// Each part repeats the names and stacks, and one process merges them all.
inline constexpr size_t kMostParts = 256;

struct JobPlan {
  uint64_t hash_of_files = 0;  // Before any was read
  JobFrame frame;
  std::vector<std::string> folders;  // By rank; what follows the result's own path
  std::vector<Loss> losses;          // Of the job as a whole

  /// It does not depend on how many processes there are, so any number can finish what others began.
  size_t recordings_per_part() const;
  size_t part_count() const;
  /// Ids count from 1.
  Recording open(const std::string& result, const std::shared_ptr<const ResultFiles>& files,
                 uint32_t id) const;

  std::string encode() const;
  /// Throws DamagedIndex.
  static JobPlan decode(std::string_view bytes);
};

/// Reads the manifests.
JobPlan plan_job(const std::string& result);

}  // namespace candor
