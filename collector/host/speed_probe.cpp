#include "collector/host/speed_probe.h"

#include <algorithm>

namespace candor {
namespace {

constexpr Nanos kProbeInterval = 15 * kMillisecond;

/// Each step needs the last, so the time is that of the clock and not of the caches. Stored results are
/// compared by it: it must not change.
Nanos time_loop() {
  const Nanos start = now();
  uint64_t value = 3;
  for (int step = 0; step < 3000; ++step) {
    value *= value;
    asm volatile("" : "+r"(value));
  }
  return now() - start;
}

}  // namespace

void SpeedProbe::probe() {
  const Nanos time = now();
  if (time - last_ < kProbeInterval) return;
  last_ = time;
  // An interrupt seldom hits both.
  total_ += std::min(time_loop(), time_loop());
  ++probes_;
}

}  // namespace candor
