#include "collector/stacks/stack_taker.h"

namespace candor {
namespace {

constexpr Nanos kRecoveryRemembered = kSecond;
constexpr Nanos kDoubtRemembered = 100 * kMillisecond;
constexpr Nanos kWalkRemembered = 100 * kMillisecond;
constexpr size_t kRecoveryBudget = 16 * kMiB;

}  // namespace

WholeStack StackTaker::take(Task& task, const RawSample& raw) {
  Process& process = *task.process;
  ProcessCode code(process.space, rules_, raw.time);
  WholeStack stack{.kernel = raw.kernel_frames};
  Cursor cursor{raw.registers};
  LateCopy late;
  frames_.clear();

  const bool has_chain = !raw.user_frames.empty();
  const bool has_user_state = has_chain || raw.registers.has(arch::kProgramCounter);
  const uint64_t pc = has_chain ? raw.user_frames.front() : raw.registers.pc();
  const auto place = [&] { return has_user_state ? process.space.find(pc, raw.time) : CodeAddress(); };
  // Inside exec the old program is gone and the new one has not begun.
  const bool only_kernel =
      !raw.kernel_frames.empty() && (process.in_exec || !has_user_state) && !place().code;
  if (!only_kernel) process.in_exec = false;
  if (only_kernel) {
    stack.end = process.in_exec ? StackEnd::exact : StackEnd::no_user_stack;
  } else if (has_chain) {
    stack.end = follow_call_chain(raw.user_frames, code);
    cursor.frame_pointers = frames_.size() > 1;
  } else if (raw.foreign_abi) {
    frames_.push_back({place()});
    stack.end = StackEnd::foreign_abi;
  } else if (raw.stopped) {
    stack.end = stopped_.read(task, cursor, frames_);
  } else {
    StackMemory window(raw.registers.sp(), raw.stack);
    if (const WalkAhead::Walk* walk = ahead_.find(raw, process.space)) {
      cursor = walk->cursor;
      frames_ = walk->frames;
      stack.end = walk->end;
    } else {
      stack.end = unwind(cursor, code, window, frames_, &last_walk_of(task, raw.time));
    }
    // Outer frames can be thousands, and then take longer than a period.
    if (stack.end == StackEnd::beyond_window && raw.has_backlog) stack.end = StackEnd::collector_behind;
    if (stack.end == StackEnd::beyond_window) {
      load_saved_registers(cursor, window);
      stack.end = recover(task, raw.time, cursor, code, stack, late);
    }
  }
  stack.end = raw.known_end.value_or(stack.end);
  if (stack.end == StackEnd::exact && cursor.inferred) stack.end = StackEnd::recovered;
  stack.frame_pointers = cursor.frame_pointers;
  stack.inner = frames_;
  if (raw.stopped)
    python_.add_stopped(task, stack);
  else
    python_.add_sampled(task, raw, late, code, stack);
  return stack;
}

LastWalk& StackTaker::last_walk_of(const Task& task, Nanos time) {
  ThreadWalk& walk = walks_[task];
  const uint64_t generation = task.process->space.generation();
  if (std::exchange(walk.generation, generation) != generation) walk.last.clear();
  walk.time = time;
  return walk.last;
}

/// The kernel follows frame pointers blindly. The chain counts as far as each address is one to return to.
StackEnd StackTaker::follow_call_chain(std::span<const uint64_t> chain, CodeMap& code) {
  for (const uint64_t address : chain) {
    if (frames_.size() == kMaxStackFrames) return StackEnd::too_deep;
    const bool is_return = !frames_.empty();
    const CodeMap::Site& site = code.locate(address, is_return);
    const bool is_garbage = site.kind == ModuleKind::unmapped || site.rule.kind == Rule::Kind::misplaced;
    if (is_return && is_garbage) break;
    frames_.push_back({site.place});
    if (site.rule.kind == Rule::Kind::root) return StackEnd::exact;
  }
  return StackEnd::no_unwind_info;
}

StackEnd StackTaker::recover(const Task& task, Nanos time, Cursor& cursor, CodeMap& code, WholeStack& stack,
                             LateCopy& late) {
  ThreadRecovery& thread = recoveries_[task];
  if (!thread.recovery) thread.recovery = std::make_unique<Recovery>();
  Recovery& recovery = *thread.recovery;
  if (thread.round != round_) recovery.take_snapshot(host_, task.id.tid);
  thread.round = round_;
  const uint64_t generation = task.process->space.generation();
  if (std::exchange(thread.generation, generation) != generation) recovery.forget_last_walk();
  thread.last_used = time;
  last_recovery_ = time;

  const StackEnd end = recovery.complete(time, cursor, frames_, code);
  if (end != StackEnd::recovered || !recovery.callers_are_steady()) last_doubt_ = time;
  stack.outer = recovery.outer();
  late = {recovery.newest_with_outer(), cursor};
  if (frames_.size() + stack.outer.size() <= kMaxStackFrames) return end;
  stack.outer = stack.outer.first(kMaxStackFrames - frames_.size());
  return StackEnd::too_deep;
}

bool StackTaker::is_recovering(Nanos time) const { return time - last_recovery_ < kRecoveryRemembered; }

bool StackTaker::wants_more_snapshots(Nanos time) const { return time - last_doubt_ < kDoubtRemembered; }

void StackTaker::sweep(Nanos time) {
  for (ThreadWalk& walk : walks_)
    if (time - walk.time > kWalkRemembered) walk.last.clear();
  size_t memory = 0;
  for (ThreadRecovery& thread : recoveries_) {
    if (!thread.recovery) continue;
    memory += thread.recovery->memory();
    const bool idle = time - thread.last_used > kRecoveryRemembered;
    if (idle || memory > kRecoveryBudget) thread = {};
  }
}

}  // namespace candor
