// Compares measured numbers, always with a stated tolerance:
//
//   CHECK(seconds == near(0.4, relative(0.02)));
//   CHECK(share == near(0.3, absolute(0.005)));
//   CHECK(share == near(0.3, share_noise(0.3, samples)));
//   CHECK(seconds == near(0.4, count_noise(samples) + absolute(0.001)));
//
// A failure reads "0.43 == 0.4 +- 0.008".
#pragma once

#include <cmath>
#include <ostream>

namespace candor::testing {

/// The allowed difference is `amount` plus `fraction` of the expected value. A lower value gets `shortfall`
/// too.
struct Tolerance {
  double amount = 0;
  double fraction = 0;
  double shortfall = 0;

  Tolerance operator+(Tolerance other) const {
    return {amount + other.amount, fraction + other.fraction, shortfall + other.shortfall};
  }
};

constexpr Tolerance absolute(double amount) { return {.amount = amount}; }
constexpr Tolerance relative(double fraction) { return {.fraction = fraction}; }
/// For a sampled time, which may lack what the result itself declares to be unsampled.
constexpr Tolerance shortfall(double amount) { return {.shortfall = amount}; }

/// For values that are equal but for floating-point rounding.
inline constexpr Tolerance rounding{.amount = 1e-12, .fraction = 1e-9};

/// Chance exceeds this once in 150,000 checks, so that a suite of 200 checks fails once in 700 runs.
inline constexpr double standard_errors = 4.5;

/// How far chance moves a share that is estimated from `samples` independent samples in all.
inline Tolerance share_noise(double share, double samples) {
  return absolute(standard_errors * std::sqrt(share * (1 - share) / samples));
}

/// How far chance moves a time or a count that rests on `samples` independent samples of its own.
inline Tolerance count_noise(double samples) { return relative(standard_errors / std::sqrt(samples)); }

struct Near {
  double expected;
  double allowed;
  double shortfall;

  // A bound that comes from no samples is infinite, and must not pass everything.
  friend bool operator==(double value, const Near& range) {
    const double error = value - range.expected;
    return std::isfinite(range.allowed) && error <= range.allowed &&
           -error <= range.allowed + range.shortfall;
  }
  friend std::ostream& operator<<(std::ostream& out, const Near& range) {
    out << range.expected << " +- " << range.allowed;
    return range.shortfall > 0 ? out << " - " << range.shortfall : out;
  }
};

inline Near near(double expected, Tolerance tolerance) {
  return {expected, tolerance.amount + tolerance.fraction * std::abs(expected), tolerance.shortfall};
}

}  // namespace candor::testing
