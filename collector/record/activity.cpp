#include "collector/record/activity.h"

namespace candor {

void Activity::advance(Nanos time) {
  if (time <= clock_) return;
  if (running_ > 0) tick_.busy += time - clock_;
  clock_ = time;
}

void Activity::change(Task& task, Switch state, Nanos time) {
  if (!known_) return;
  advance(time);
  Task::Schedule& schedule = task.schedule;
  const Nanos spent = std::max<Nanos>(time - schedule.since, 0);
  if (schedule.state == Switch::in) schedule.unsampled += spent;
  if (schedule.state == Switch::preempted) schedule.preempted += spent;
  running_ += (state == Switch::in) - (schedule.state == Switch::in);
  runnable_ += (state != Switch::blocked) - (schedule.state != Switch::blocked);
  schedule.state = state;
  schedule.since = time;
}

void Activity::annotate(Task& task, Sample& sample) {
  change(task, Switch::in, sample.time);
  if (sample.kind != SampleKind::cpu) return;
  sample.runnable = std::min(runnable_, UINT16_MAX);
  sample.preempted += std::exchange(task.schedule.preempted, 0);
  task.schedule.unsampled -= sample.weight;
}

void Activity::leave(Task& task, Nanos time, Nanos period) {
  change(task, Switch::blocked, time);
  tick_.brief += std::clamp<Nanos>(task.schedule.unsampled, 0, period);
}

void Activity::set_known(TaskTable& table, Nanos time, bool known) {
  if (known == known_) return;
  advance(time);
  known_ = known;
  running_ = runnable_ = 0;
  for (auto& [tid, task] : table.tasks()) task.schedule = {};
}

Tick Activity::take_tick(Nanos time) {
  advance(time);
  return std::exchange(tick_, {});
}

}  // namespace candor
