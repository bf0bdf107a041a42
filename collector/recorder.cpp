#include "collector/recorder.h"

#include <fmt/format.h>

#include "collector/process/procfs.h"

namespace candor {
namespace {

constexpr Nanos kFlushInterval = 400 * kMillisecond;  // With the writer's time, what a SIGKILL can cost
constexpr Nanos kPollInterval = 20 * kMillisecond;
constexpr Nanos kCloseWatchInterval = 4 * kMillisecond;  // While live stacks are being read
constexpr Nanos kYoungRun = 100 * kMillisecond;          // Programs delete their own files early.

}  // namespace

Recorder::Recorder(Sampler& sampler, Ledger& ledger, Writer& writer, bool paused)
    : sampler_(sampler),
      ledger_(ledger),
      writer_(writer),
      run_(ledger.snapshot().run),
      batch_(run_),
      live_(tasks_, rules_, run_.sampler == "ptrace"),
      stacks_(batch_, rules_, live_),
      waits_(batch_, live_),
      state_(paused ? State::paused : State::recording),
      drained_(run_.start_monotonic),
      accounted_(drained_),
      jitter_(run_.id) {
  waits_.set_recording(!paused);
}

void Recorder::drain() {
  stacks_.begin_round();
  drained_ = sampler_.drain(*this);
  // Records from before the loss may have been replayed over what /proc said.
  if (history_lost_) tasks_.resynchronize();
  retire_vanished_tasks();
  history_lost_ = false;
  if (run_.waits && state_ != State::stopped) waits_.read_stacks(tasks_);
}

Nanos Recorder::poll() {
  drain();
  if (drained_ - accounted_ >= kFlushInterval) submit();
  if (writer_.stopped() && state_ != State::stopped) {
    set_state(State::stopped);
    stopped_by_limit_ = true;
  }
  if (state_ == State::stopped) return kFlushInterval;
  const bool close_watch =
      run_.waits || stacks_.recovering(drained_) || batch_.relative(drained_) < kYoungRun;
  // A fixed interval could keep in step with a loop of the target, and always see the same part of it.
  const Nanos interval = close_watch ? kCloseWatchInterval : kPollInterval;
  return std::uniform_int_distribution<Nanos>(interval * 3 / 4, interval * 5 / 4)(jitter_);
}

void Recorder::flush() {
  drain();
  submit();
}

void Recorder::submit() {
  if (run_.waits) waits_.settle(tasks_, drained_);
  account();
  writer_.submit(batch_.take());
  stacks_.sweep(tasks_, drained_);
  tasks_.files().sweep();
}

/// Books the kernel's CPU time since the last tick, as recorded, left out or lost.
void Recorder::account() {
  Tick tick = activity_.take_tick(drained_);
  tick.start = std::exchange(accounted_, drained_);
  tick.end = drained_;
  const Nanos clock = std::max(sampler_.cpu_clock(), cpu_clock_);
  tick.cpu = clock - std::exchange(cpu_clock_, clock);
  const bool omitted = state_ != State::recording && !stopped_by_limit_;
  const Nanos start = batch_.relative(tick.start);
  const Nanos end = batch_.relative(tick.end);
  if (omitted) {
    ledger_.record({Cause::paused, static_cast<uint64_t>(std::max<Nanos>(end - start, 1)), 0, start, end});
  } else if (stopped_by_limit_) {
    const auto samples = static_cast<uint64_t>(tick.cpu / std::max(run_.period, kMicrosecond));
    if (samples > 0) ledger_.record({Cause::limit_reached, samples, tick.cpu, start, end});
  } else {
    recorded_time_ += end - start;
    if (tick.cpu > 0) batch_.add(tick);
  }
  ledger_.update([&](Manifest& manifest) {
    manifest.end = end;
    manifest.cpu.clock = clock;
    manifest.cpu.omitted += omitted ? tick.cpu : 0;
  });
}

void Recorder::set_state(State state) {
  if (state == state_ || state_ == State::stopped) return;
  drain();
  if (state == State::stopped) {
    stacks_.begin_round();
    sampler_.stop(*this);
    ledger_.update([&](Manifest& manifest) { manifest.counter_scales = sampler_.counter_scales(); });
    drained_ = now();
    while (!tasks_.tasks().empty()) retire(tasks_.tasks().begin()->first, drained_);
  }
  submit();
  state_ = state;
  paused_at_ = drained_;
  waits_.set_recording(state == State::recording);
}

void Recorder::finish() {
  if (state_ == State::stopped)
    flush();
  else
    set_state(State::stopped);
}

Nanos Recorder::recorded_time() const {
  return recorded_time_ + (state_ == State::recording ? now() - accounted_ : 0);
}

void Recorder::on_sample(const RawSample& raw) {
  Task& task = tasks_.get(raw.task, raw.time);
  Sample sample{
      .time = raw.time, .weight = raw.weight, .preempted = raw.preempted, .cpu = raw.cpu, .kind = raw.kind};
  activity_.annotate(task, sample);
  if (state_ != State::recording) return;
  stacks_.add(task, raw, sample);
  if (batch_.full()) writer_.submit(batch_.take());
}

void Recorder::on_mapping(const MappingEvent& mapping) { tasks_.map(mapping); }

void Recorder::on_fork(Nanos time, TaskId parent, TaskId child) {
  retire(child.tid, time);
  tasks_.fork(time, parent, child);
}

void Recorder::on_name(Nanos time, TaskId id, std::string_view name, bool is_exec) {
  if (!is_exec) return tasks_.rename(time, id, name);
  // A thread that execs takes over the leader's id, and its own is never reported as ended.
  const Task* leader = tasks_.find(id.pid);
  std::vector<uint32_t> threads{id.pid};
  if (!leader || leader->process.use_count() > 1)
    for (const auto& [tid, task] : tasks_.tasks())
      if (task.id.pid == id.pid) threads.push_back(tid);
  for (const uint32_t tid : threads) retire(tid, time);
  activity_.change(tasks_.exec(time, id, name), Switch::in, time);
}

void Recorder::on_exit(Nanos time, TaskId id) {
  const Task* task = tasks_.find(id.tid);
  if (!task) return;
  if (id.tid == id.pid && task->process.use_count() == 1) {
    // The kernel also reports an exit when it takes the events away from a process that runs on.
    const auto status = process_status(id.pid);
    if (status && !status->exiting && status->age >= now() - task->process->start)
      on_loss({Cause::sampling_ended, 1, 0, time, time, fmt::format("{}, pid {}", status->name, id.pid)});
  }
  retire(id.tid, time);
}

void Recorder::retire(uint32_t tid, Nanos time) {
  Task* task = tasks_.find(tid);
  if (!task) return;
  waits_.leave(*task, time);
  activity_.leave(*task, time, run_.period);
  tasks_.remove(tid);
}

/// After a loss, threads may have ended unreported. Each is kept for one more round, for its last records.
void Recorder::retire_vanished_tasks() {
  const auto gone = [](uint32_t tid) { return !path_exists(fmt::format("/proc/{}", tid)); };
  for (const uint32_t tid : std::exchange(vanished_, {}))
    if (gone(tid)) retire(tid, drained_);
  if (history_lost_)
    for (const auto& [tid, task] : tasks_.tasks())
      if (gone(tid)) vanished_.push_back(tid);
}

void Recorder::on_switch(Nanos time, TaskId id, Switch change) {
  Task* task = tasks_.find(id.tid);
  if (!task || !activity_.known()) return;
  activity_.change(*task, change, time);
  if (!run_.waits) return;
  waits_.wake(*task, time);
  if (change == Switch::blocked) waits_.block(*task, time);
}

void Recorder::on_loss(Loss loss) {
  // What was lost during a pause was not wanted.
  if (state_ == State::paused && loss.cause != Cause::sampling_ended && loss.start > paused_at_) return;
  loss.start = batch_.relative(loss.start);
  loss.end = batch_.relative(loss.end);
  ledger_.record(std::move(loss));
}

void Recorder::on_history_lost() {
  if (!std::exchange(history_lost_, true)) tasks_.resynchronize();
}

void Recorder::on_switches_known(Nanos time, bool known) {
  if (!known && activity_.known())
    for (auto& [tid, task] : tasks_.tasks()) waits_.leave(task, time);
  activity_.set_known(tasks_, time, known);
}

}  // namespace candor
