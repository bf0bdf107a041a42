// A descriptor that becomes readable at a chosen time, for a source that needs `drain` to be called then.
#pragma once

#include <sys/timerfd.h>

#include "schemas/base/clock.h"
#include "schemas/base/error.h"
#include "schemas/base/file.h"

namespace candor {

class Timer {
 public:
  Timer() : descriptor_(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
    if (!descriptor_) throw_system_error("cannot create the sampler's timer");
  }

  int get() const { return descriptor_.get(); }
  /// Both also make it unreadable again.
  void set(Nanos time) const {
    const itimerspec when{.it_value = {.tv_sec = time / kSecond, .tv_nsec = time % kSecond}};
    timerfd_settime(get(), TFD_TIMER_ABSTIME, &when, nullptr);
  }
  void cancel() const { set(0); }

 private:
  Fd descriptor_;
};

}  // namespace candor
