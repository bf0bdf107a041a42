// Blame among MPI ranks. The whole job has one BlamePool, on the clock that the recordings share.
//
// A thread waits while it is in any MPI call but MPI_Init. It is busy while it works, or is blocked anywhere
// else. Nothing is known of messages, so a rank is blamed for keeping others waiting even if they wait for a
// third.
#pragma once

#include <map>
#include <optional>

#include "viewer-core/ingest/job_waiting.h"
#include "viewer-core/ingest/teams.h"

namespace candor {

/// Stores the stretches that take part in MPI, and adds them to a JobWaiting, which then gives their blame.
class MpiBlame {
 public:
  MpiBlame(const Database& database, const Catalog& catalog, const Teams& teams, JobWaiting& waiting)
      : catalog_(catalog),
        teams_(teams),
        waiting_(waiting),
        stretches_(database, kMpiStretches),
        blur_(waiting.blur) {}

  /// `period` is the shortest useful slot, and `end` that of the whole result. They count only if the
  /// JobWaiting has no pool yet.
  void begin_recording(const Run& run, Nanos period, Nanos end);
  void add(Stretch stretch);
  void flush() { stretches_.flush(); }

  bool is_waiting(const Stretch& stretch) const;
  bool is_starting(const Stretch& stretch) const { return call_of(stretch) == MpiCall::init; }

 private:
  MpiCall call_of(const Stretch& stretch) const;
  bool is_busy(const Stretch& stretch) const;
  void follow_start(const Stretch& stretch);

  const Catalog& catalog_;
  const Teams& teams_;
  JobWaiting& waiting_;
  StretchTable stretches_;
  BlurMeter blur_;
  Nanos end_ = 0;
  Nanos period_ = 0;
  mutable std::map<uint32_t, MpiCall> calls_;  // By function

  // Of the current recording
  JobWaiting::Clock clock_;
  JobWaiting::Departure* departure_ = nullptr;  // That of its clock, once it is seen to use MPI
  std::set<uint32_t> starting_threads_;         // Last seen in MPI_Init
};

}  // namespace candor
