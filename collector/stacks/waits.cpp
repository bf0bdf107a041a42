#include "collector/stacks/waits.h"

namespace candor {
namespace {

constexpr Nanos kBrief = 8 * kMillisecond;  // Longer than the time between two readings
constexpr Nanos kMaxUnreadTime = 250 * kMillisecond;
constexpr size_t kReadsPerRound = 64;

}  // namespace

void Waits::block(Task& task, Nanos time) {
  ThreadWait& wait = waits_[task];
  wait.blocked = true;
  wait.began = time;
  wait.recorded_until = time;
  wait.read_at.reset();
  if (!wait.queued) unread_.push_back(task.id.tid);
  wait.queued = true;
}

void Waits::wake(Task& task, Nanos time) {
  ThreadWait& wait = waits_[task];
  if (!wait.blocked) return;
  wait.blocked = false;
  locks_.stop_waiting(task);
  Nanos length = std::max<Nanos>(time - wait.recorded_until, 0);
  const bool has_stack = wait.was_read_by(time);
  const bool brief = time - wait.began < kBrief;
  if (brief && !has_stack) {
    wait.unread_time += length;
    return;
  }
  if (brief) length += std::exchange(wait.unread_time, 0);
  emit(task, time, length, has_stack);
}

void Waits::leave(Task& task, Nanos time) {
  wake(task, time);
  emit_unread_time(task, time);
  waits_.forget(task);
}

void Waits::read_stacks() {
  for (size_t reads = 0; reads < kReadsPerRound && !unread_.empty(); unread_.pop_front()) {
    Task* task = table_.find(unread_.front());
    if (!task) continue;
    ThreadWait& wait = waits_[*task];
    const bool wanted = wait.queued && wait.blocked;
    wait.queued = false;
    if (!wanted) continue;
    read_stack(*task, wait);
    ++reads;
  }
  locks_.read_owners();
}

void Waits::read_stack(Task& task, ThreadWait& wait) {
  const std::optional<BlockedThread> blocked = host_.blocked_at(task.id);
  if (!blocked) return;
  Cursor cursor;
  cursor.registers.set(arch::kStackPointer, blocked->sp);
  cursor.registers.set(arch::kProgramCounter, blocked->pc);
  wait.end = stopped_.read(task, cursor, wait.frames);
  wait.read_at = host_.now();
  if (blocked->mutex != 0) locks_.start_waiting(task, blocked->mutex, wait.began);
  wait.modules.clear();
  for (const Frame& frame : wait.frames) {
    CodeFile* code = frame.place.code;
    const bool is_kept = !wait.modules.empty() && wait.modules.back().get() == code;
    if (code && !is_kept) wait.modules.push_back(code->shared_from_this());
  }
}

void Waits::settle(Nanos time) {
  for (auto& [tid, task] : table_.tasks()) {
    ThreadWait& wait = waits_[task];
    const bool has_stack = wait.was_read_by(time);
    // A wait without a stack may yet get one. In a pause, all is discarded either way.
    if (wait.blocked && wait.recorded_until < time && (has_stack || !recording_)) {
      emit(task, time, time - wait.recorded_until, has_stack);
      wait.recorded_until = time;
    }
    if (wait.unread_time > kMaxUnreadTime || !recording_) emit_unread_time(task, time);
  }
}

void Waits::emit_unread_time(Task& task, Nanos time) {
  emit(task, time, std::exchange(waits_[task].unread_time, 0), false);
}

void Waits::emit(Task& task, Nanos time, Nanos length, bool with_stack) {
  if (length == 0 || !recording_) return;
  const ThreadWait& wait = waits_[task];
  const WholeStack stack = with_stack ? WholeStack{.inner = wait.frames, .end = wait.end}
                                      : WholeStack{.end = StackEnd::brief_wait};
  output_(task, {.time = time, .weight = length, .kind = SampleKind::wait}, stack);
}

}  // namespace candor
