#include "collector/record/timekeeper.h"

#include <utility>

namespace candor {

void Timekeeper::advance(Nanos time) {
  if (time <= advanced_) return;
  if (state_ == RecordingState::recording) {
    recorded_ += time - advanced_;
  } else if (!stopped_by_limit_) {
    if (!pauses_) pauses_ = Loss{Cause::paused, 0, 0, advanced_};
    pauses_->amount += time - advanced_;
    pauses_->end = time;
  }
  advanced_ = time;
}

void Timekeeper::change(RecordingState state, Nanos time) {
  if (state == state_ || state_ == RecordingState::stopped) return;
  advance(time);
  state_ = state;
  changed_ = time;
}

std::optional<Tick> Timekeeper::close_tick(Tick tick, Nanos time, Nanos clock) {
  advance(time);
  clock = std::max(clock, clock_);
  const Nanos all_cpu = clock - clock_;
  tick.start = tick_start_;
  tick.end = advanced_;
  // The clock is read only between ticks. Of a pause within one, the discarded samples are the measure.
  const bool all_paused = pauses_ && static_cast<Nanos>(pauses_->amount) == tick.end - tick.start;
  const Nanos omitted = all_paused ? all_cpu : std::min(discarded_, all_cpu);
  tick.cpu = all_cpu - omitted;

  if (pauses_) ledger_.record(*pauses_);
  ledger_.update([&](Manifest& manifest) {
    manifest.end = tick.end;
    manifest.cpu.clock = clock;
    manifest.cpu.omitted += omitted;
  });
  clock_ = clock;
  tick_start_ = advanced_;
  discarded_ = 0;
  pauses_.reset();

  if (stopped_by_limit_) {
    const auto samples = static_cast<uint64_t>(tick.cpu / std::max(period_, kMicrosecond));
    if (samples > 0) ledger_.record({Cause::limit_reached, samples, tick.cpu, tick.start, tick.end});
    return std::nullopt;
  }
  return tick.cpu > 0 ? std::optional(tick) : std::nullopt;
}

Nanos Timekeeper::recorded_time(Nanos time) const {
  return recorded_ + (state_ == RecordingState::recording ? std::max<Nanos>(time - advanced_, 0) : 0);
}

}  // namespace candor
