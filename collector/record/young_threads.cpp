#include "collector/record/young_threads.h"

#include <algorithm>
#include <cmath>

namespace candor {
namespace {

// In periods. The regular sample at 5 periods stands for the time from 4.5 to 5.5.
constexpr double kGroupEnds[] = {0.5, 1, 4.5};
constexpr double kRememberedBursts = 500;
constexpr Nanos kAssumedPeriods = 4;  // Until the sums have grown, this much time at the usual duty leads.

}  // namespace

YoungThreads::YoungThreads(Nanos period) {
  const auto assumed = static_cast<double>(kAssumedPeriods * period);
  Nanos first_age = 0;
  for (const double periods : kGroupEnds) {
    const auto end_age = static_cast<Nanos>(periods * static_cast<double>(period));
    groups_.push_back({first_age, end_age, assumed, assumed * kBurstDuty});
    first_age = end_age;
  }
}

YoungThreads::Core& YoungThreads::core_of(uint16_t cpu) {
  if (cpu >= cores_.size()) cores_.resize(cpu + 1);
  return cores_[cpu];
}

YoungThreads::Life* YoungThreads::advance(Core& core, Nanos time) {
  const Nanos spent = std::max<Nanos>(time - core.since, 0);
  core.since += spent;
  const auto found = lives_.find(core.tid);
  if (found == lives_.end()) return nullptr;
  Life& life = found->second;
  if (recording_ && core.state != BurstState::unused) book(life, spent, core.state);
  life.age += spent;
  return &life;
}

void YoungThreads::book(Life& life, Nanos spent, BurstState state) {
  for (AgeGroup& group : groups_) {
    const Nanos part = std::min(life.age + spent, group.end_age) - std::max(life.age, group.first_age);
    if (part <= 0) continue;
    group.time += static_cast<double>(part);
    life.pooled += part;
    covered_ += part;
    unclaimed_ += part;
    if (state != BurstState::sampling) continue;
    group.time_in_bursts += static_cast<double>(part);
    life.in_bursts += part;
  }
}

void YoungThreads::on_switch(uint32_t tid, uint16_t cpu, Switch change, Nanos time) {
  Core& core = core_of(cpu);
  advance(core, time);
  core.tid = change == Switch::in ? tid : 0;
  if (const auto found = lives_.find(core.tid); found != lives_.end()) found->second.cpu = cpu;
}

Nanos YoungThreads::take_pooled_time(uint32_t tid, Nanos time) {
  const auto found = lives_.find(tid);
  if (found == lives_.end()) return 0;
  advance(core_of(found->second.cpu), time);
  return std::exchange(found->second.pooled, 0);
}

void YoungThreads::on_exit(uint32_t tid, Nanos time) {
  const auto found = lives_.find(tid);
  if (found == lives_.end()) return;
  Core& core = core_of(found->second.cpu);
  advance(core, time);
  if (core.tid == tid) core.tid = 0;
  lives_.erase(found);
}

void YoungThreads::on_burst(const BurstChange& change) {
  fast_period_ = change.period;
  Core& core = core_of(change.cpu);
  advance(core, change.time);
  core.state = change.state;
  if (change.state != BurstState::sampling) return;
  // Each burst begins once on every core.
  const double kept = 1 - 1 / (kRememberedBursts * static_cast<double>(cores_.size()));
  for (AgeGroup& group : groups_) {
    group.time *= kept;
    group.time_in_bursts *= kept;
  }
}

Nanos YoungThreads::weigh(const RawSample& sample) {
  Core& core = core_of(sample.cpu);
  const bool is_in_bursts = recording_ && core.state != BurstState::unused && core.tid == sample.task.tid;
  Life* life = is_in_bursts ? advance(core, sample.time) : nullptr;
  const bool is_young = life && life->age < groups_.back().end_age;
  if (!sample.from_fast_clock) return is_young ? 0 : sample.weight;
  if (!is_young || core.state != BurstState::sampling) return 0;

  // The fast clock too starts at a full period, so its first sample stands for a period and a half.
  const bool is_first = life->in_bursts < fast_period_ * 7 / 4;
  AgeGroup& group = *std::ranges::upper_bound(groups_, life->age, {}, &AgeGroup::end_age);
  group.unkept += is_first ? 1.5 : 1;
  // The samples of one burst mostly say the same, and would make the intervals too narrow. One is kept.
  if (group.unkept < kSamplesPerBurst) return 0;
  group.unkept -= kSamplesPerBurst;

  const double scale = group.time / std::max(group.time_in_bursts, static_cast<double>(fast_period_));
  const double estimate = scale * static_cast<double>(kSamplesPerBurst * sample.weight);
  // All estimates together stay within the measured time. Whole microseconds store compactly.
  const Nanos weight = std::min<Nanos>(std::llround(estimate), unclaimed_) / kMicrosecond * kMicrosecond;
  unclaimed_ -= weight;
  life->pooled -= weight;
  return weight;
}

}  // namespace candor
