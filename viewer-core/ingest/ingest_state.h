// All that indexing knows of a result beside its tables. The states of a job's parts can be stored and added.
#pragma once

#include "viewer-core/ingest/job_waiting.h"

namespace candor {

struct IngestState {
  IngestFacts facts;
  Blur team_blur;
  JobWaiting waiting;
  Nanos end = 0;

  /// `later` is of recordings that follow these. Neither is settled.
  void add(const IngestState& later);
  /// Writes the warnings and the verdicts on blame, once `waiting` is settled and the totals are written.
  void conclude(const Database& database);

  /// Only this release reads it.
  std::string encode() const;
  /// Throws DamagedIndex.
  static IngestState decode(std::string_view bytes);
};

}  // namespace candor
