#include "collector/stacks/stack_taker.h"

namespace candor {
namespace {

constexpr Nanos kRecoveryMemory = kSecond;
constexpr Nanos kStruggleMemory = 100 * kMillisecond;
constexpr size_t kRecoveryBudget = 16 * kMiB;

}  // namespace

void StackTaker::add(Task& task, const RawSample& raw, Sample sample) {
  Process& process = *task.process;
  ProcessCode code(process.space, rules_, raw.time);
  StackParts stack{.kernel = raw.kernel_frames};
  Cursor cursor{raw.registers};
  frames_.clear();

  const bool has_registers = raw.registers.has(arch::kProgramCounter);
  const CodeAddress place = has_registers ? process.space.find(raw.registers.pc(), raw.time) : CodeAddress();
  if (!place.code && !raw.kernel_frames.empty() && (process.in_exec || !has_registers)) {
    // Inside exec the old program is gone and the new one has not begun: the kernel's frames are all there
    // is.
    sample.end = process.in_exec ? StackEnd::exact : StackEnd::no_user_stack;
  } else if (raw.foreign_abi) {
    frames_.push_back({place});
    sample.end = StackEnd::foreign_abi;
  } else if (raw.stopped) {
    sample.end = still_.read(task, cursor, frames_);
  } else {
    process.in_exec = false;
    StackMemory window(raw.registers.sp(), raw.stack);
    sample.end = unwind(cursor, code, window, frames_);
    if (sample.end == StackEnd::beyond_window) {
      load_saved_registers(cursor, window);
      sample.end = recover(task, raw.time, cursor, code, stack);
    }
  }
  if (sample.end == StackEnd::exact && cursor.scanned) sample.end = StackEnd::recovered;
  sample.frame_pointers = cursor.frame_pointers;
  stack.inner = frames_;
  batch_.add(task, sample, stack, raw.counters);
}

StackEnd StackTaker::recover(Task& task, Nanos time, Cursor& cursor, CodeMap& code, StackParts& stack) {
  Task::Looks& looks = task.looks;
  if (!looks.recovery) looks.recovery = std::make_unique<Recovery>();
  if (std::exchange(looks.round, round_) != round_) looks.recovery->look(task.id.tid);
  looks.last = last_recovery_ = time;
  const StackEnd end = looks.recovery->complete(time, cursor, frames_, code);
  if (end != StackEnd::recovered || !looks.recovery->calm()) last_struggle_ = time;
  stack.outer = looks.recovery->outer();
  if (frames_.size() + stack.outer.size() <= kMaxStackFrames) return end;
  stack.outer = stack.outer.first(kMaxStackFrames - frames_.size());
  return StackEnd::too_deep;
}

bool StackTaker::recovering(Nanos time) const { return time - last_recovery_ < kRecoveryMemory; }

bool StackTaker::struggling(Nanos time) const { return time - last_struggle_ < kStruggleMemory; }

void StackTaker::sweep(TaskTable& table, Nanos time) {
  size_t memory = 0;
  for (auto& [tid, task] : table.tasks()) {
    if (!task.looks.recovery) continue;
    memory += task.looks.recovery->memory();
    if (time - task.looks.last > kRecoveryMemory || memory > kRecoveryBudget) task.looks = {};
  }
}

}  // namespace candor
