// Writes the small tables of the index, which describe the recordings and what they lack.
#pragma once

#include "viewer-core/ingest/recording.h"
#include "viewer-core/ingest/warnings.h"
#include "viewer-core/store/database.h"

namespace candor {

/// Nothing for a recording that is no rank of a job.
std::optional<uint32_t> job_rank(const Run& run);

/// Throughout, `offset` is the recording's time zero in the time of the index.
class RunTables {
 public:
  explicit RunTables(const Database& database) : database_(database) {}

  /// With its losses, so only after its chunks have been read.
  void add_recording(uint32_t id, const Recording& recording, Nanos offset);
  /// `recording` is zero for a loss of the result as a whole.
  void add_loss(uint32_t recording, const Loss& loss, Nanos offset);
  /// `stack` is that of the gap's label.
  void add_unsampled(uint32_t recording, const Unsampled& row, uint32_t stack, Nanos offset);
  void add_memory(uint32_t process, const MemoryReading& reading, Nanos offset);
  void add_events(const std::vector<std::string>& names);
  void add_meta(const std::string& key, int64_t value);
  /// Of several with one cause, the first counts.
  void add_warnings(const std::vector<Warning>& warnings);

 private:
  const Database& database_;
  RowInsert recordings_{database_, "recordings"};
  RowInsert losses_{database_, "losses"};
  RowInsert unsampled_{database_, "unsampled"};
  RowInsert memory_{database_, "memory"};
  RowInsert meta_{database_, "meta"};
};

}  // namespace candor
