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
// Both are a little off the round figure, so that rounding does not decide for samples of equal weight.
constexpr double kFullGroup = 0.999;
constexpr double kOverHalfFull = 0.51;

/// What a sample's chance to survive is in proportion to.
double measure(const Events& events, uint32_t position) {
  const auto counters = events.counters_of(position);
  const Sample& sample = events.samples[position];
  if (sample.kind == SampleKind::value) return 1;
  if (is_marker(sample.kind)) return std::max(1.0, static_cast<double>(sample.value));
  if (sample.kind == SampleKind::counter)
    return std::max(1.0, std::accumulate(counters.begin(), counters.end(), 0.0));
  return std::max(1.0, static_cast<double>(sample.weight));
}

/// Samples that become one. The survivor is drawn as they come: each replaces it with a chance of its own
/// measure over that of all so far, which leaves every sample a chance in proportion to its measure.
class Group {
 public:
  Group(const Events& from, Events& to, std::mt19937_64& random) : from_(from), to_(to), random_(random) {}

  double size() const { return size_; }

  void add(uint32_t position) {
    const double own = measure(from_, position);
    const bool is_first = size_ == 0;
    size_ += own;
    weight_ += from_.samples[position].weight;
    preempted_ += from_.samples[position].preempted;
    add_blocked(from_.samples[position].blocked);
    const double drawn = is_first ? 0 : std::uniform_real_distribution(0.0, size_)(random_);
    if (drawn < own) survivor_ = position;
  }

  /// Emits the survivor, scaled to stand for all, and starts anew.
  void close() {
    if (size_ == 0) return;
    Sample sample = from_.samples[survivor_];
    if (!is_marker(sample.kind)) sample.weight = weight_;
    if (sample.kind == SampleKind::region || sample.kind == SampleKind::mark)
      sample.value = std::llround(size_);
    sample.preempted = preempted_;
    sample.blocked = blocked_;
    const double scale = size_ / measure(from_, survivor_);
    std::array<uint64_t, kMaxCounters> counters{};
    std::ranges::transform(from_.counters_of(survivor_), counters.begin(),
                           [&](uint64_t value) { return std::llround(static_cast<double>(value) * scale); });
    to_.add(sample, counters);

    size_ = 0;
    weight_ = 0;
    preempted_ = 0;
    blocked_ = 0;
  }

 private:
  void add_blocked(Nanos blocked) {
    const bool known = blocked != kUnknownTime && blocked_ != kUnknownTime;
    blocked_ = known ? blocked_ + blocked : kUnknownTime;
  }

  const Events& from_;
  Events& to_;
  std::mt19937_64& random_;
  double size_ = 0;
  Nanos weight_ = 0;
  Nanos preempted_ = 0;
  Nanos blocked_ = 0;
  uint32_t survivor_ = 0;
};

/// `positions` are samples of one kind, by thread and time.
void thin_kind(const Events& events, std::span<const uint32_t> positions, double keep, Events& thinned,
               std::mt19937_64& random) {
  double total = 0;
  for (const uint32_t position : positions) total += measure(events, position);
  const double wanted_groups = keep * static_cast<double>(positions.size());
  const double full = kFullGroup * total / wanted_groups;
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
    if (new_thread && group.size() > full * kOverHalfFull) group.close();
    group.add(position);
    if (group.size() >= full) group.close();
  }
  group.close();
}

/// Joins runs of neighbouring ticks, so that about `wanted` are left.
std::vector<Tick> merge_ticks(const std::vector<Tick>& ticks, size_t wanted) {
  const size_t run_length = ticks.size() / wanted + 1;
  std::vector<Tick> merged;
  for (size_t i = 0; i < ticks.size(); ++i) {
    if (i % run_length == 0)
      merged.push_back(ticks[i]);
    else
      merged.back().absorb(ticks[i]);
  }
  return merged;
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

  const size_t wanted_ticks = std::max(kFewestTicks, thinned.samples.size() / kSamplesPerTick);
  thinned.ticks = merge_ticks(events.ticks, wanted_ticks);
  return thinned;
}

}  // namespace candor
