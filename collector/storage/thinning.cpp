#include "collector/storage/thinning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace candor {
namespace {

constexpr size_t kSamplesPerTick = 32;
constexpr size_t kFewestTicks = 4;

/// What a sample's chance to survive is in proportion to.
double measure(const Events& events, uint32_t position) {
  const auto counters = events.counters_of(position);
  const Sample& sample = events.samples[position];
  if (is_marker(sample.kind))
    return sample.kind == SampleKind::value ? 1 : std::max(1.0, static_cast<double>(sample.value));
  return std::max(1.0, sample.kind == SampleKind::counter
                           ? std::accumulate(counters.begin(), counters.end(), 0.0)
                           : static_cast<double>(sample.weight));
}

class Group {
 public:
  Group(const Events& from, Events& to, std::mt19937_64& random) : from_(from), to_(to), random_(random) {}

  double size() const { return size_; }

  void add(uint32_t position) {
    const double own = measure(from_, position);
    size_ += own;
    weight_ += from_.samples[position].weight;
    preempted_ += from_.samples[position].preempted;
    if (size_ == own || std::uniform_real_distribution(0.0, size_)(random_) < own) survivor_ = position;
  }

  void close() {
    if (size_ == 0) return;
    Sample sample = from_.samples[survivor_];
    const Nanos weight = std::exchange(weight_, 0);
    if (!is_marker(sample.kind)) sample.weight = weight;
    if (sample.kind == SampleKind::region || sample.kind == SampleKind::mark)
      sample.value = std::llround(size_);
    sample.preempted = std::exchange(preempted_, 0);
    const double scale = std::exchange(size_, 0) / measure(from_, survivor_);
    std::array<uint64_t, kMaxCounters> counters{};
    std::ranges::transform(from_.counters_of(survivor_), counters.begin(),
                           [&](uint64_t value) { return std::llround(static_cast<double>(value) * scale); });
    to_.add(sample, counters);
  }

 private:
  const Events& from_;
  Events& to_;
  std::mt19937_64& random_;
  double size_ = 0;
  Nanos weight_ = 0;
  Nanos preempted_ = 0;
  uint32_t survivor_ = 0;
};

/// `positions` are samples of one kind, by thread and time.
void thin_kind(const Events& events, std::span<const uint32_t> positions, double keep, Events& thinned,
               std::mt19937_64& random) {
  double total = 0;
  for (const uint32_t position : positions) total += measure(events, position);
  const double full = 0.999 * total / (keep * static_cast<double>(positions.size()));
  Group group(events, thinned, random);
  Group alone(events, thinned, random);
  uint32_t thread = 0;
  for (const uint32_t position : positions) {
    if (measure(events, position) >= full) {
      alone.add(position);
      alone.close();
      continue;
    }
    // Threads share a group only where they are too short to have their own.
    const bool new_thread = events.samples[position].thread != thread;
    thread = events.samples[position].thread;
    if (new_thread && group.size() > full * 0.51) group.close();
    group.add(position);
    if (group.size() >= full) group.close();
  }
  group.close();
}

}  // namespace

Events thin(const Events& events, double keep, std::mt19937_64& random) {
  Events thinned{.counter_count = events.counter_count};
  const std::vector<uint32_t> order = events.by_thread();
  for (auto first = order.begin(); first != order.end();) {
    const SampleKind kind = events.samples[*first].kind;
    const auto last =
        std::find_if(first, order.end(), [&](uint32_t i) { return events.samples[i].kind != kind; });
    thin_kind(events, {first, last}, keep, thinned, random);
    first = last;
  }

  const size_t merged =
      events.ticks.size() / std::max(kFewestTicks, thinned.samples.size() / kSamplesPerTick) + 1;
  for (size_t i = 0; i < events.ticks.size(); ++i) {
    if (i % merged == 0)
      thinned.ticks.push_back(events.ticks[i]);
    else
      thinned.ticks.back().absorb(events.ticks[i]);
  }
  return thinned;
}

}  // namespace candor
