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
  const auto& [first, second] =
      std::minmax(sample, *neighbour, [](auto& a, auto& b) { return a.time < b.time; });
  const Nanos distance = second.time - first.time;
  const Nanos preempted = second.preempted + (first.weight > period ? first.preempted : 0);
  return distance <= first.weight + second.weight + preempted ? distance / 2 : sample.weight / 2;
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
      (useful[i] ? working : spinning)
          .add(sample.time - reach(sample, at(before), period_),
               sample.time + reach(sample, at(after), period_));
      if (!useful[i] && before != kNone && after != kNone && useful[before] && useful[after])
        brief_spinning_ += sample.weight;
    }
    spinning.sort();
    working.sort();
  }

  std::vector<WallShare> shares(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!is_cpu(i) || !useful[i]) continue;
    const Sample& sample = samples[i];
    const int threads = std::clamp(
        sample.runnable != 0 ? sample.runnable - spinning.at(sample.time) : working.at(sample.time), 1,
        UINT16_MAX);
    const Nanos memory = 4 * sample.weight + 2 * sample.preempted + 20 * kMillisecond;
    unclaimed_ = std::clamp(unclaimed_ + std::max<Nanos>(sample.time - clock_, 0), -memory, memory);
    clock_ = std::max(clock_, sample.time);
    const Nanos running = sample.weight / threads;
    const Nanos wall = running + std::clamp<Nanos>(unclaimed_ - running, 0, sample.preempted / threads);
    unclaimed_ -= wall;
    shares[i] = {wall, static_cast<uint16_t>(threads)};
  }
  return shares;
}

}  // namespace candor
