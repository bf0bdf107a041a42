// Time, in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

namespace candor {

using Nanos = int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;

inline Nanos to_nanos(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }
inline double to_seconds(double nanos) { return nanos / kSecond; }
inline double to_seconds(Nanos nanos) { return to_seconds(static_cast<double>(nanos)); }

inline Nanos now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return to_nanos(time);
}

}  // namespace candor
