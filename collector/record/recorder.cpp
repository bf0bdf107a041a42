#include "collector/record/recorder.h"

#include <fmt/format.h>

#include "collector/host/procfs.h"

namespace candor {
namespace {

constexpr Nanos kFlushInterval = 400 * kMillisecond;  // With the writer's time, what a SIGKILL can cost
constexpr Nanos kPollInterval = 20 * kMillisecond;
constexpr Nanos kCloseWatchInterval = 4 * kMillisecond;  // While live stacks are being read
constexpr Nanos kCalmWatchInterval = 7 * kMillisecond;   // The same, where their callers seldom change
constexpr Nanos kYoungRun = 100 * kMillisecond;          // Programs delete their own files early.

}  // namespace

Recorder::Recorder(Source& sampler, MarkerReader* markers, Ledger& ledger, Writer& writer, bool paused)
    : sampler_(sampler),
      markers_(markers),
      ledger_(ledger),
      writer_(writer),
      run_(ledger.snapshot().run),
      batch_(run_),
      live_(tasks_, rules_, !run_.abilities.mappings),
      stacks_(batch_, rules_, live_),
      waits_(batch_, live_),
      regions_(batch_),
      time_(ledger, run_.period, paused ? State::paused : State::recording),
      drained_(run_.start_monotonic),
      jitter_(run_.id) {
  waits_.set_recording(!paused);
}

void Recorder::drain() {
  stacks_.begin_round();
  drained_ = sampler_.drain(*this);
  read_markers(drained_);
  // Records from before the loss may have been replayed over what /proc said.
  if (history_lost_) tasks_.resynchronize();
  retire_vanished_tasks();
  if (!run_.abilities.mappings && state() != State::stopped) tasks_.seek_lost_markers(drained_);
  history_lost_ = false;
  if (run_.waits && state() != State::stopped) waits_.read_stacks(tasks_);
}

Nanos Recorder::poll() {
  drain();
  if (batch_.relative(drained_) - time_.tick_start() >= kFlushInterval) submit();
  if (writer_.stopped() && state() != State::stopped) {
    set_state(State::stopped);
    time_.blame_limit();
  }
  if (state() == State::stopped) return kFlushInterval;
  const bool close_watch = run_.waits || stacks_.struggling(drained_) ||
                           drained_ - last_marker_ < kPollInterval || batch_.relative(drained_) < kYoungRun;
  // A fixed interval could keep in step with a loop of the target, and always see the same part of it.
  const Nanos interval = close_watch                    ? kCloseWatchInterval
                         : stacks_.recovering(drained_) ? kCalmWatchInterval
                                                        : kPollInterval;
  return std::uniform_int_distribution<Nanos>(interval * 3 / 4, interval * 5 / 4)(jitter_);
}

void Recorder::flush() {
  drain();
  submit();
}

void Recorder::submit() {
  if (run_.waits) waits_.settle(tasks_, drained_);
  const Nanos time = batch_.relative(drained_);
  if (const uint64_t dropped = markers_ ? markers_->take_dropped() + regions_.take_dropped() : 0; dropped > 0)
    ledger_.record({Cause::markers_dropped, dropped, 0, time_.tick_start(), time});
  report_lost_markers(time);
  if (const auto tick = time_.close_tick(activity_.take_tick(drained_), time, sampler_.cpu_clock()))
    batch_.add(*tick);
  writer_.submit(batch_.take());
  stacks_.sweep(tasks_, drained_);
  tasks_.files().sweep();
}

void Recorder::change_state(State state, Nanos time) {
  if (run_.waits) waits_.settle(tasks_, time);
  time_.change(state, batch_.relative(time));
  waits_.set_recording(recording());
}

void Recorder::set_state(State wanted) {
  if (wanted == state() || state() == State::stopped) return;
  drain();
  if (wanted == State::stopped) {
    stacks_.begin_round();
    sampler_.stop(*this);
    ledger_.update([&](Manifest& manifest) { manifest.counter_scales = sampler_.counter_scales(); });
    drained_ = now();
    if (markers_) markers_->stop_waiting();
    read_markers(drained_);
    while (!tasks_.tasks().empty()) retire(tasks_.tasks().begin()->first, drained_);
    regions_.forget_ended_threads(drained_);
    if (const auto missing = job_.finish()) ledger_.record(*missing);
  }
  submit();
  change_state(wanted, drained_);
  if (wanted == State::stopped) markers_ = nullptr;
}

void Recorder::finish() {
  if (state() == State::stopped)
    flush();
  else
    set_state(State::stopped);
}

/// Called before each record that the markers up to its time bear on.
void Recorder::read_markers(Nanos until) {
  if (markers_) markers_->read_until(until, [this](const MarkerEvent& event) { on_marker(event); });
}

void Recorder::report_lost_markers(Nanos time) {
  uint32_t pid = tasks_.pid_with_lost_markers();
  if (pid == 0 && markers_) pid = markers_->failed_pid();
  if (pid == 0 || state() == State::stopped || std::exchange(lost_markers_reported_, true)) return;
  ledger_.record({Cause::markers_unavailable, 0, 0, time_.tick_start(), time, fmt::format("pid {}", pid)});
}

void Recorder::on_marker(const MarkerEvent& event) {
  using enum MarkerEvent::Kind;
  last_marker_ = event.time;
  if (event.kind == pause || event.kind == resume) {
    change_state(event.kind == pause ? State::paused : State::recording, event.time);
  } else {
    const TaskId id{event.pid, event.tid};
    Task* task = tasks_.find(id.tid);
    // The ptrace sampler meets a new thread only at its next tick.
    if (!task && !regions_.has_ended(id.tid) && path_exists(fmt::format("/proc/{}/task/{}", id.pid, id.tid)))
      task = &tasks_.get(id, event.time);
    regions_.on_event(task ? *task : regions_.ended_thread(id, event.time), event, recording());
  }
  if (batch_.full()) writer_.submit(batch_.take());
}

void Recorder::on_sample(const RawSample& raw) {
  read_markers(raw.time);
  Task& task = tasks_.get(raw.task, raw.time);
  if (run_.ranks == 0 && !task.process->rank_is_known) {
    job_.identify(*task.process);
    task.interned.batch = 0;
  }
  Sample sample{
      .time = raw.time, .weight = raw.weight, .preempted = raw.preempted, .cpu = raw.cpu, .kind = raw.kind};
  activity_.annotate(task, sample);
  if (!recording()) return time_.discard(raw.weight);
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
  read_markers(time);
  const Task* leader = tasks_.find(id.pid);
  const int32_t rank = leader ? leader->process->rank : -1;
  std::vector<uint32_t> threads{id.pid};
  if (!leader || leader->process.use_count() > 1)
    for (const auto& [tid, task] : tasks_.tasks())
      if (task.id.pid == id.pid) threads.push_back(tid);
  for (const uint32_t tid : threads) retire(tid, time);
  Task& task = tasks_.exec(time, id, name);
  task.process->rank = rank;
  if (run_.ranks == 0) job_.identify(*task.process);
  activity_.change(task, Switch::in, time);
}

void Recorder::on_exit(Nanos time, TaskId id) {
  read_markers(time);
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
  regions_.leave(*task, time, recording());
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
  loss.start = batch_.relative(loss.start);
  loss.end = batch_.relative(loss.end);
  // What was lost during a pause was not wanted.
  if (time_.paused_since(loss.start) && loss.cause != Cause::sampling_ended) return;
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
