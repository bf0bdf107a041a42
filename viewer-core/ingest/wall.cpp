#include "viewer-core/ingest/wall.h"

#include <algorithm>
#include <unordered_map>

namespace candor {
namespace {

/// Counts how many intervals hold each of a rising sequence of times.
class Coverage {
 public:
  void add(Nanos start, Nanos end) {
    starts_.push_back(start);
    ends_.push_back(end);
  }
  void sort() {
    std::ranges::sort(starts_);
    std::ranges::sort(ends_);
  }
  int at(Nanos time) {
    while (started_ < starts_.size() && starts_[started_] <= time) ++started_;
    while (ended_ < ends_.size() && ends_[ended_] <= time) ++ended_;
    return static_cast<int>(started_ - ended_);
  }

 private:
  std::vector<Nanos> starts_;
  std::vector<Nanos> ends_;
  size_t started_ = 0;
  size_t ended_ = 0;
};

constexpr size_t kNone = SIZE_MAX;

struct Neighbours {
  size_t before = kNone;
  size_t after = kNone;
};

/// For each CPU sample, the same thread's previous and next one.
std::vector<Neighbours> link_threads(std::span<const Sample> samples) {
  std::vector<Neighbours> links(samples.size());
  std::unordered_map<uint32_t, size_t> last;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (samples[i].kind != SampleKind::cpu) continue;
    const auto [entry, is_first] = last.try_emplace(samples[i].thread, i);
    if (is_first) continue;
    links[i].before = entry->second;
    links[entry->second].after = i;
    entry->second = i;
  }
  return links;
}

/// How far towards its thread's neighbouring sample a sample speaks for the thread: halfway, unless the
/// thread must have slept in between. A thinned sample stands for what came after it too.
Nanos reach(const Sample& sample, const Sample* neighbour, Nanos period) {
  if (!neighbour) return sample.weight / 2;
  const bool neighbour_is_earlier = neighbour->time < sample.time;
  const Sample& first = neighbour_is_earlier ? *neighbour : sample;
  const Sample& second = neighbour_is_earlier ? sample : *neighbour;
  const Nanos distance = second.time - first.time;
  const bool first_is_thinned = first.weight > period;
  const Nanos preempted = second.preempted + (first_is_thinned ? first.preempted : 0);
  const bool slept = distance > first.weight + second.weight + preempted;
  return slept ? sample.weight / 2 : distance / 2;
}

}  // namespace

std::vector<WallShare> WallClock::weigh(std::span<const Sample> samples, const std::vector<bool>& useful) {
  const auto is_cpu = [&](size_t i) { return samples[i].kind == SampleKind::cpu; };
  bool any_spinning = false;
  bool any_unknown = false;
  for (size_t i = 0; i < samples.size(); ++i) {
    any_spinning |= is_cpu(i) && !useful[i];
    any_unknown |= is_cpu(i) && samples[i].runnable == 0;
  }

  Coverage spinning;
  Coverage working;
  if (any_spinning || any_unknown) {
    const std::vector<Neighbours> links = link_threads(samples);
    const auto at = [&](size_t i) { return i == kNone ? nullptr : &samples[i]; };
    for (size_t i = 0; i < samples.size(); ++i) {
      if (!is_cpu(i) || (useful[i] && !any_unknown)) continue;
      const Sample& sample = samples[i];
      const auto [before, after] = links[i];
      const Nanos start = sample.time - reach(sample, at(before), period_);
      const Nanos end = sample.time + reach(sample, at(after), period_);
      if (useful[i]) {
        working.add(start, end);
        continue;
      }
      spinning.add(start, end);
      const bool between_work = before != kNone && after != kNone && useful[before] && useful[after];
      if (between_work) brief_spinning_ += sample.weight;
    }
    spinning.sort();
    working.sort();
  }

  std::vector<WallShare> shares(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!is_cpu(i) || !useful[i]) continue;
    const Sample& sample = samples[i];
    const bool runnable_is_known = sample.runnable != 0;
    const int estimate =
        runnable_is_known ? sample.runnable - spinning.at(sample.time) : working.at(sample.time);
    const int threads = std::clamp(estimate, 1, UINT16_MAX);
    shares[i] = {claim(sample, threads), static_cast<uint16_t>(threads)};
  }
  return shares;
}

/// The wall time of a useful sample, at whose instant `threads` were at work.
Nanos WallClock::claim(const Sample& sample, int threads) {
  const Nanos passed = std::max<Nanos>(sample.time - clock_, 0);
  clock_ += passed;
  // The balance is bounded, so that a long idle stretch is not handed to the samples that follow it.
  const Nanos largest_balance = 4 * sample.weight + 2 * sample.preempted + 20 * kMillisecond;
  unclaimed_ = std::clamp(unclaimed_ + passed, -largest_balance, largest_balance);

  const Nanos while_running = sample.weight / threads;
  const Nanos left_over = std::max<Nanos>(unclaimed_ - while_running, 0);
  const Nanos while_preempted = std::min(sample.preempted / threads, left_over);
  const Nanos wall = while_running + while_preempted;
  unclaimed_ -= wall;
  return wall;
}

Nanos shared_wall_slot(const Database& database, Nanos end, size_t recordings) {
  constexpr Nanos kSamplesPerSlot = 10;
  constexpr Nanos kMostCells = Nanos{1} << 22;
  const Nanos weight = database.integer("SELECT sum(cpu_squares) / sum(cpu_ns) FROM stack_totals");
  const Nanos shortest_that_fits = end / kMostCells * static_cast<Nanos>(recordings + 1);
  return std::max({kShortestSharedSlot, kSamplesPerSlot * weight, shortest_that_fits});
}

}  // namespace candor
