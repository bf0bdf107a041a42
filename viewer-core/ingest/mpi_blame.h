// Blame among MPI ranks. The whole job has one BlamePool, on the clock that the recordings share.
//
// A thread waits while it is in any MPI call but MPI_Init. It is busy while it works, or is blocked anywhere
// else. Nothing is known of messages, so a rank is blamed for keeping others waiting even if they wait for a
// third.
#pragma once

#include <map>
#include <optional>

#include "viewer-core/ingest/blame_table.h"
#include "viewer-core/ingest/blur.h"
#include "viewer-core/ingest/teams.h"

namespace candor {

class MpiBlame {
 public:
  MpiBlame(const Database& database, const Catalog& catalog, const Teams& teams, BlameTable& table)
      : database_(database),
        catalog_(catalog),
        teams_(teams),
        table_(table),
        stretches_(database, kMpiStretches) {}

  /// `period` is the shortest useful slot, and `end` that of the whole result.
  void begin_recording(const Run& run, Nanos period, Nanos end);
  void add(const Stretch& stretch);
  /// Writes the blame, once every recording has been added.
  void finish(IngestFacts& facts);

  bool is_waiting(const Stretch& stretch) const;
  bool is_starting(const Stretch& stretch) const { return call_of(stretch) == Call::init; }
  const Blur& blur() const { return blur_; }

 private:
  enum class Call : uint8_t { none, init, finalize, other };
  /// A host, and how far its real time is from its monotonic time, coarsely.
  using Clock = std::pair<std::string, Nanos>;

  Call call_of(const Stretch& stretch) const;
  bool is_busy(const Stretch& stretch) const;
  void follow_start(const Stretch& stretch, Call call);
  void check_clocks(IngestFacts& facts) const;

  const Database& database_;
  const Catalog& catalog_;
  const Teams& teams_;
  BlameTable& table_;
  StretchTable stretches_;
  std::optional<BlamePool> pool_;
  Blur blur_;
  Nanos end_ = 0;
  Nanos period_ = 0;
  bool any_call_ = false;
  mutable std::map<uint32_t, Call> calls_;  // By function

  Clock clock_;                                        // Of the current recording
  std::set<uint32_t> starting_threads_;                // Last seen in MPI_Init
  std::map<Clock, std::optional<Stretch>> first_out_;  // The first stretch of any rank after MPI_Init
};

}  // namespace candor
