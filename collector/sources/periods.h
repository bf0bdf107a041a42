// Chooses sampling periods that keep step with no loop of the program.
//
// A loop of exactly 1 ms that is sampled every 1 ms is always seen at the same point. At 1.5 ms it is seen at
// two points, and so on. The kernel cannot change the period of threads that exist, so one is drawn for the
// whole recording, within 7% of what was asked for.
#pragma once

#include <cstdint>
#include <random>

#include "schemas/base/clock.h"

namespace candor {

inline constexpr double kPeriodLatitude = 0.07;

/// It is far from simple ratios with the usual lengths of loops, and at least `shortest`.
Nanos draw_clock_period(Nanos nominal, Nanos shortest, std::mt19937_64& random);

/// A prime, so that it shares no factor with a loop's count of events. It is `nominal` if no prime is near.
uint64_t draw_event_period(uint64_t nominal, std::mt19937_64& random);

}  // namespace candor
