// The steps that turn a job's recordings into sums. Each fills a small database with ids of its own.
//
//   reduce_part  for each part   samples -> sums; and the stretches in and between MPI calls
//   add_states   once            how many ranks wait at each moment, and what the warnings need
//   blame_part   for each part   stretches -> sums of blame, and of time in MPI
#pragma once

#include "viewer-core/ingest/index.h"
#include "viewer-core/ingest/ingest_state.h"
#include "viewer-core/job/plan.h"

namespace candor {

// Keys in `meta` whose values are bytes
inline constexpr const char* kStateKey = "state";
inline constexpr const char* kPlanKey = "plan";

void store_bytes(const Database& database, const char* key, std::string_view bytes);
/// Throws DamagedIndex if there are none.
std::string stored_bytes(const Database& database, const char* key);

/// Throws DamagedIndex for what a machine's crash has left of one.
Database open_part(const std::string& path);

class PartReducer {
 public:
  /// `settings` name one result.
  PartReducer(const IndexSettings& settings, const JobPlan& plan);

  void reduce_part(size_t part, Database& database);

 private:
  const IndexSettings& settings_;
  const JobPlan& plan_;
  std::shared_ptr<const ResultFiles> files_;
  Symbolizer symbolizer_;  // Keeps what it has looked up for the next part
};

/// From the databases that `reduce_part` has filled, in order. The result is settled.
IngestState add_states(const JobPlan& plan, const std::vector<std::string>& part_paths);

/// `database` gets the ids of `part`.
void blame_part(const Database& part, const JobWaiting& job, Database& database);

}  // namespace candor
