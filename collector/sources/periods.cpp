#include "collector/sources/periods.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace candor {
namespace {

constexpr int kCandidates = 48;
constexpr int kMostPoints = 32;  // A loop that is seen at more points than this is seen well enough.
// In periods. Faster loops are blurred by the timer's own jitter, and slower ones are seen at many points.
constexpr double kShortestLoop = 0.09;
constexpr double kLongestLoop = kMostPoints;
constexpr uint64_t kLargestPrimePeriod = uint64_t{1} << 36;  // Bounds the time of the search.

/// The lengths, in nanoseconds, of the round loops that a `period` could keep step with.
std::vector<double> usual_loops(double period) {
  std::vector<double> loops;
  for (Nanos decade = kMicrosecond; decade <= 10 * kSecond; decade *= 10)
    for (const double digits : {1.0, 2.0, 2.5, 4.0, 5.0, 8.0})
      loops.push_back(digits * static_cast<double>(decade));
  for (const double frames_per_second : {60.0, 120.0, 144.0}) loops.push_back(kSecond / frames_per_second);
  for (const double audio_rate : {44'100.0, 48'000.0})
    for (const double buffer : {128.0, 256.0}) loops.push_back(kSecond * buffer / audio_rate);
  std::erase_if(loops,
                [&](double loop) { return loop < kShortestLoop * period || loop > kLongestLoop * period; });
  return loops;
}

/// How evenly samples spread over the loop that they cover worst; zero if they keep step with it.
///
/// After n samples, they are back near their first point in the loop, and have drifted from it by a little.
/// The n points cover the loop once they have drifted by 1/n, so n times the drift says how soon that is.
double evenness(double period, const std::vector<double>& loops) {
  double worst = 1;
  for (const double loop : loops) {
    for (int points = 1; points <= kMostPoints; ++points) {
      const double rounds = points * period / loop;
      const double drift = std::abs(rounds - std::round(rounds));
      worst = std::min(worst, points * drift);
    }
  }
  return worst;
}

bool is_prime(uint64_t number) {
  for (uint64_t divisor = 2; divisor * divisor <= number; ++divisor)
    if (number % divisor == 0) return false;
  return number > 1;
}

}  // namespace

Nanos draw_clock_period(Nanos nominal, Nanos shortest, std::mt19937_64& random) {
  const auto latitude = static_cast<Nanos>(kPeriodLatitude * static_cast<double>(nominal));
  const Nanos lowest = std::max(nominal - latitude, shortest);
  std::uniform_int_distribution<Nanos> draw(lowest, std::max(nominal + latitude, lowest));
  const std::vector<double> loops = usual_loops(static_cast<double>(nominal));
  Nanos best = lowest;
  double best_evenness = -1;
  for (int i = 0; i < kCandidates; ++i) {
    const Nanos candidate = draw(random);
    const double candidate_evenness = evenness(static_cast<double>(candidate), loops);
    if (candidate_evenness <= best_evenness) continue;
    best = candidate;
    best_evenness = candidate_evenness;
  }
  return best;
}

uint64_t draw_event_period(uint64_t nominal, std::mt19937_64& random) {
  if (nominal > kLargestPrimePeriod) return nominal;
  const auto latitude = static_cast<uint64_t>(kPeriodLatitude * static_cast<double>(nominal));
  const uint64_t choices = 2 * latitude + 1;
  const uint64_t start = random() % choices;
  for (uint64_t step = 0; step < choices; ++step) {
    const uint64_t candidate = nominal - latitude + (start + step) % choices;
    if (is_prime(candidate)) return candidate;
  }
  return nominal;
}

}  // namespace candor
