#include "collector/stacks/waits.h"

#include "collector/host/procfs.h"

namespace candor {
namespace {

constexpr Nanos kBrief = 8 * kMillisecond;  // Longer than the time between two readings
constexpr Nanos kMaxUnseen = 250 * kMillisecond;
constexpr size_t kReadsPerRound = 64;

}  // namespace

void Waits::block(Task& task, Nanos time) {
  Task::Wait& wait = task.wait;
  wait.since = wait.began = time;
  wait.seen_at = 0;
  if (!std::exchange(wait.queued, true)) unread_.push_back(task.id.tid);
}

void Waits::wake(Task& task, Nanos time) {
  Task::Wait& wait = task.wait;
  if (wait.since == 0) return;
  const Nanos length = std::max<Nanos>(time - std::exchange(wait.since, 0), 0);
  const bool seen = wait.seen_at != 0 && wait.seen_at <= time;
  const bool brief = time - wait.began < kBrief;
  if (brief && !seen)
    wait.unseen += length;
  else
    emit(task, time, length + (brief ? std::exchange(wait.unseen, 0) : 0), seen);
}

void Waits::leave(Task& task, Nanos time) {
  wake(task, time);
  emit(task, time, std::exchange(task.wait.unseen, 0), false);
}

void Waits::read_stacks(TaskTable& table) {
  for (size_t reads = 0; reads < kReadsPerRound && !unread_.empty(); unread_.pop_front()) {
    Task* task = table.find(unread_.front());
    if (!task || !std::exchange(task->wait.queued, false) || task->wait.since == 0) continue;
    read_stack(*task);
    ++reads;
  }
}

void Waits::read_stack(Task& task) {
  Task::Wait& wait = task.wait;
  const auto blocked = blocked_at(task.id.pid, task.id.tid);
  if (!blocked) return;
  Cursor cursor;
  cursor.registers.set(arch::kStackPointer, blocked->sp);
  cursor.registers.set(arch::kProgramCounter, blocked->pc);
  wait.end = still_.read(task, cursor, wait.frames);
  wait.seen_at = now();
  wait.owners.clear();
  for (const Frame& frame : wait.frames)
    if (frame.place.code && (wait.owners.empty() || wait.owners.back().get() != frame.place.code))
      wait.owners.push_back(frame.place.code->shared_from_this());
}

void Waits::settle(TaskTable& table, Nanos time) {
  for (auto& [tid, task] : table.tasks()) {
    Task::Wait& wait = task.wait;
    const bool seen = wait.seen_at != 0 && wait.seen_at <= time;
    if (wait.since != 0 && wait.since < time && (seen || !recording_))
      emit(task, time, time - std::exchange(wait.since, time), seen);
    if (wait.unseen > kMaxUnseen || !recording_) emit(task, time, std::exchange(wait.unseen, 0), false);
  }
}

void Waits::emit(Task& task, Nanos time, Nanos length, bool with_stack) {
  if (length == 0 || !recording_) return;
  const Sample sample{.time = time,
                      .weight = length,
                      .kind = SampleKind::wait,
                      .end = with_stack ? task.wait.end : StackEnd::brief_wait};
  batch_.add(task, sample, with_stack ? StackParts{.inner = task.wait.frames} : StackParts());
}

}  // namespace candor
