// Books the run's time and the kernel's CPU time as recorded, left out on request, or lost to the limit.
#pragma once

#include <optional>

#include "collector/storage/ledger.h"
#include "schemas/format/trace.h"

namespace candor {

enum class RecordingState : uint8_t { recording, paused, stopped };

/// Times are since the start of the recording.
class Timekeeper {
 public:
  Timekeeper(Ledger& ledger, Nanos period, RecordingState state)
      : ledger_(ledger), period_(period), state_(state) {}

  RecordingState state() const { return state_; }
  /// Once stopped, it stays so.
  void change(RecordingState state, Nanos time);
  /// The stop was not asked for, so what follows is lost.
  void blame_limit() { stopped_by_limit_ = true; }
  /// Notes a sample that fell into a pause.
  void discard(Nanos weight) { discarded_ += weight; }

  /// Ends a tick at `time`, when the kernel's clock read `clock`. Returns it if it has recorded CPU time.
  std::optional<Tick> close_tick(Tick tick, Nanos time, Nanos clock);

  Nanos tick_start() const { return tick_start_; }
  /// Whether a pause has lasted from `time` until now.
  bool paused_since(Nanos time) const { return state_ == RecordingState::paused && changed_ < time; }
  Nanos recorded_time(Nanos time) const;

 private:
  void advance(Nanos time);

  Ledger& ledger_;
  Nanos period_;
  RecordingState state_;
  bool stopped_by_limit_ = false;
  Nanos changed_ = 0;
  Nanos advanced_ = 0;
  Nanos recorded_ = 0;
  Nanos clock_ = 0;
  // Of the current tick
  Nanos tick_start_ = 0;
  Nanos discarded_ = 0;
  std::optional<Loss> pauses_;
};

}  // namespace candor
