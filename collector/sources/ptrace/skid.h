// A request to stop takes microseconds to reach a running thread, but a system call notices it at once. So
// too many stops are at system calls. This holds their weight to the system time that the kernel counted.
#pragma once

#include <algorithm>

#include "schemas/base/clock.h"

namespace candor {

/// For one thread.
class SkidGuard {
 public:
  /// What the thread has used before this is in no sample.
  void start_at(Nanos system_cpu) { system_cpu_ = charged_ = system_cpu; }
  void set_system_cpu(Nanos system_cpu) { system_cpu_ = system_cpu; }

  /// Whether a stop becomes a sample. If not, its weight waits for the next. Adds to `misplaced` what has to
  /// be left at a system call although it was spent before.
  bool admit(bool at_system_call, Nanos weight, Nanos& misplaced) {
    if (at_system_call) {
      const Nanos uncharged_system_cpu = system_cpu_ + kLag - charged_;
      const Nanos excess = std::clamp<Nanos>(weight - uncharged_system_cpu, 0, weight);
      if (excess > 0 && passed_over_ < kMostPassedOver) {
        ++passed_over_;
        return false;
      }
      charged_ += weight - excess;
      misplaced += excess;
    }
    passed_over_ = 0;
    return true;
  }

 private:
  static constexpr Nanos kLag = 20 * kMillisecond;  // A scheduler tick, and the rounding of /proc
  static constexpr int kMostPassedOver = 2;         // Keeps the weight near its time

  Nanos system_cpu_ = 0;
  Nanos charged_ = 0;    // The part of `system_cpu_` that samples at system calls already stand for
  int passed_over_ = 0;  // Stops in a row that became no sample
};

}  // namespace candor
