// How fast the machine is during a run. Clock speeds drift by more than the gate's threshold from one minute
// to the next, and no counter that a container may read says so.
#pragma once

#include "schemas/base/clock.h"

namespace candor {

class SpeedProbe {
 public:
  /// Times a fixed loop of a few microseconds, unless it has just done so.
  void probe();
  /// The loop's mean time, in nanoseconds; zero before the first probe.
  float mean() const { return probes_ > 0 ? static_cast<float>(total_) / static_cast<float>(probes_) : 0; }

 private:
  Nanos last_ = 0;
  Nanos total_ = 0;
  int64_t probes_ = 0;
};

}  // namespace candor
