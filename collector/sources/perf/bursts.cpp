#include "collector/sources/perf/bursts.h"

#include <algorithm>

namespace candor {
namespace {

// Each exit earns credit, and each regular sample spends one. So bursts go on while threads last fewer than
// 50 periods on average, which puts over 2% of the time into their first.
constexpr int64_t kCreditPerExit = 50;
constexpr int64_t kCreditToStart = 8 * kCreditPerExit;
constexpr int64_t kMostCredit = 2 * kCreditToStart;
constexpr Nanos kPeriodsWithoutExit = 250;  // They also end after this long without an exit.

}  // namespace

Bursts::Bursts(PerfStreams& streams)
    : streams_(streams), possible_(!streams.fast_streams.empty()), starts_(streams.fast_streams.size()) {}

void Bursts::observe(const ParsedRecord& record, PerfStream::Kind stream, Nanos time) {
  if (record.ended_thread != 0) {
    credit_ = std::min(credit_ + kCreditPerExit, kMostCredit);
    last_exit_ = time;
  }
  if (!record.is_sample) return;
  if (stream == PerfStream::Kind::clock && credit_ > 0) --credit_;
  // A thread that is born just as a burst ends can miss that end.
  if (stream == PerfStream::Kind::fast_clock && state_ == BurstState::unused) has_stray_samples_ = true;
}

bool Bursts::are_wanted(Nanos time) const {
  const int64_t needed = state_ == BurstState::unused ? kCreditToStart : 1;
  return possible_ && credit_ >= needed && time - last_exit_ < kPeriodsWithoutExit * streams_.period;
}

void Bursts::step() {
  const Nanos time = now();
  switch (state_) {
    case BurstState::unused:
      if (std::exchange(has_stray_samples_, false)) switch_off();
      if (!are_wanted(time)) return;
      possible_ = streams_.map_fast_rings();
      if (!possible_) return;
      state_ = BurstState::between;
      for (const PerfStream& stream : streams_.fast_streams)
        changes_.push_back({time, stream.source.cpu, state_, streams_.fast_period});
      return pause_after(kSamplesPerBurst * streams_.fast_period);
    case BurstState::between:
      if (time < due_) return;
      return are_wanted(time) ? begin_burst() : set_unused();
    case BurstState::sampling:
      if (time >= due_) end_burst();
      return;
  }
}

void Bursts::begin_burst() {
  state_ = BurstState::sampling;
  for (size_t i = 0; i < starts_.size(); ++i) {
    const PerfStream& stream = streams_.fast_streams[i];
    stream.set_enabled(true);
    starts_[i] = now();
    changes_.push_back({starts_[i], stream.source.cpu, state_, streams_.fast_period});
  }
  // The length varies, so that the part of a period that is left over at the end does too.
  std::uniform_int_distribution<Nanos> length((kSamplesPerBurst - 1) * streams_.fast_period,
                                              (kSamplesPerBurst + 1) * streams_.fast_period);
  due_ = starts_.front() + length(random_);
  timer_.set(due_);
}

void Bursts::end_burst() {
  state_ = BurstState::between;
  for (size_t i = 0; i < starts_.size(); ++i) {
    const PerfStream& stream = streams_.fast_streams[i];
    stream.set_enabled(false);
    // If we are late, the burst counts only for as long as its ring was sure to have room.
    const Nanos end = std::min(now(), starts_[i] + streams_.longest_burst());
    changes_.push_back({end, stream.source.cpu, state_, streams_.fast_period});
  }
  pause_after(now() - starts_.front());
}

/// The pause follows the real length of the burst, which bounds the cost on a busy or a large machine.
void Bursts::pause_after(Nanos burst_length) {
  const auto mean = static_cast<Nanos>(static_cast<double>(burst_length) * (1 / kBurstDuty - 1));
  due_ = now() + std::uniform_int_distribution<Nanos>(mean / 4, mean * 7 / 4)(random_);
  timer_.set(due_);
}

void Bursts::set_unused() {
  state_ = BurstState::unused;
  credit_ = 0;
  timer_.cancel();
  const Nanos time = now();
  for (const PerfStream& stream : streams_.fast_streams)
    changes_.push_back({time, stream.source.cpu, state_, streams_.fast_period});
}

void Bursts::switch_off() const {
  for (const PerfStream& stream : streams_.fast_streams) stream.set_enabled(false);
}

void Bursts::stop() {
  possible_ = false;
  if (state_ == BurstState::sampling) end_burst();
  if (state_ == BurstState::between) set_unused();
}

}  // namespace candor
