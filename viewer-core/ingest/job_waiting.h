// How many threads of a job wait in MPI at each moment, and how many are busy. It is all that the blame of
// one rank needs to know of the others, and that of several groups of ranks can be added up.
#pragma once

#include <map>
#include <optional>

#include "viewer-core/ingest/blame_table.h"
#include "viewer-core/ingest/blur.h"

namespace candor {

struct JobWaiting {
  /// A host, and how far its real time is from its monotonic time, coarsely.
  using Clock = std::pair<std::string, Nanos>;
  /// When the first rank on a clock left MPI_Init
  struct Departure {
    bool was_seen = false;
    Nanos time = 0;
    Nanos uncertainty = 0;

    void keep_earlier(const Departure& other) {
      if (other.was_seen && (!was_seen || other.time < time)) *this = other;
    }
  };

  void add(const JobWaiting& other);
  /// Call it once, when all ranks have been added. What is wrong with their clocks goes to `facts`.
  void settle(IngestFacts& facts);
  /// Once it is settled, for each stretch that was added.
  void write_blame(const Stretch& stretch, BlameTable& table) const;

  std::optional<BlamePool> pool;
  Blur blur;
  bool any_call = false;
  bool clocks_agree = true;
  std::map<Clock, Departure> departures;
};

}  // namespace candor
