// Notices CPU time that the program spends where there is no ring, and so is neither sampled nor followed.
//
// The kernel counts how long each event was running. The clocks that belong to no CPU run wherever the
// program does, and the event for switches on one CPU runs only there, so the difference is the time
// elsewhere.
#pragma once

#include "collector/sources/perf/perf_streams.h"

namespace candor {

class RingCoverage {
 public:
  explicit RingCoverage(const PerfStreams& streams);

  /// Reports what is new. It reads the counts a few times a second, and only if CPUs were left out.
  void check_if_due(Nanos time, EventSink& sink);
  /// For the end, whatever the plan was: a cpuset can change, and a CPU can come online.
  void check(Nanos time, EventSink& sink);

 private:
  Nanos time_on_covered_cpus() const;

  const PerfStreams& streams_;
  const bool covers_the_machine_;
  Nanos at_start_ = 0;  // The difference from before all events were open
  Nanos seen_ = 0;      // The time elsewhere, when the sink last heard that history was lost
  Nanos reported_ = 0;  // The part of that which it has as a loss
  Nanos last_check_ = now();
  std::optional<Nanos> unreported_since_;
};

}  // namespace candor
