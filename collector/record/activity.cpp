#include "collector/record/activity.h"

namespace candor {

void Activity::advance(Nanos time) {
  if (time <= clock_) return;
  if (running_ > 0) tick_.busy += time - clock_;
  clock_ = time;
}

void Activity::count(Switch state, int change) {
  if (state == Switch::in) running_ += change;
  if (state != Switch::blocked) runnable_ += change;
}

void Activity::change(const Task& task, Switch state, Nanos time) {
  if (!known_) return;
  advance(time);
  Schedule& schedule = schedules_[task];
  const Nanos spent = std::max<Nanos>(time - schedule.since, 0);
  if (schedule.state == Switch::in) schedule.unsampled += spent;
  if (schedule.state == Switch::preempted) schedule.preempted += spent;
  if (schedule.state == Switch::blocked && schedule.since != 0) schedule.blocked += spent;
  count(schedule.state, -1);
  count(state, +1);
  schedule.state = state;
  schedule.since = time;
}

void Activity::annotate(const Task& task, Sample& sample) {
  change(task, Switch::in, sample.time);
  if (sample.kind != SampleKind::cpu) return;
  Schedule& schedule = schedules_[task];
  sample.runnable = std::min(runnable_, UINT16_MAX);
  sample.preempted += std::exchange(schedule.preempted, 0);
  if (known_) sample.blocked = std::exchange(schedule.blocked, 0);
  schedule.unsampled -= sample.weight;
}

void Activity::leave(const Task& task, Nanos time, Nanos period, Nanos pooled) {
  change(task, Switch::blocked, time);
  tick_.brief += std::clamp<Nanos>(schedules_[task].unsampled - pooled, 0, period);
  schedules_.forget(task);
}

void Activity::set_known(Nanos time, bool known) {
  if (known == known_ || !reported_) return;
  advance(time);
  known_ = known;
  running_ = 0;
  runnable_ = 0;
  schedules_ = {};
}

Tick Activity::take_tick(Nanos time) {
  advance(time);
  return std::exchange(tick_, {});
}

}  // namespace candor
