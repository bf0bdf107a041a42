#include "collector/stacks/recovery.h"

#include <algorithm>
#include <cstdlib>

#include "schemas/base/interner.h"

namespace candor {
namespace {

constexpr size_t kAnchorFrames = 4;
constexpr Nanos kMaxDistance = 100 * kMillisecond;  // Between a sample and a snapshot that speaks for it
constexpr double kUnstableRate = 0.15;
constexpr double kStableAgainRate = 0.08;
// The rate is a mean over about this many snapshots; at first over fewer, so that it rises at once.
constexpr int kSnapshotsRemembered = 64;
constexpr int kSnapshotsAtFirst = 8;

bool same_places(std::span<const Frame> a, std::span<const Frame> b) {
  return std::ranges::equal(a, b, {}, &Frame::place, &Frame::place);
}

uint64_t hash_of(std::span<const Frame> frames, uint64_t hash = 1) {
  for (const Frame& frame : frames) hash = hash_mix(hash + frame.slot, frame.word);
  return hash;
}

size_t count_slots(std::span<const Frame> frames) {
  return std::ranges::count_if(frames, [](const Frame& frame) { return frame.slot != 0; });
}

/// Whether both are the same, but for the calls that their functions are at.
bool same_functions(std::span<const Frame> a, std::span<const Frame> b, CodeMap& code) {
  return std::ranges::equal(a, b, [&](const Frame& one, const Frame& other) {
    return one.place == other.place || code.function_start(one.place) == code.function_start(other.place);
  });
}

}  // namespace

void load_saved_registers(Cursor& cursor, StackMemory& memory) {
  Registers& registers = cursor.registers;
  for (unsigned number = 0; number < arch::kRegisterCount; ++number) {
    uint64_t value = 0;
    if (memory.read_register(registers, number, value))
      registers.set(number, value);
    else if (!registers.has(number))
      registers.values[number] = 0;  // So that equal states compare equal
  }
}

void Recovery::WalkedSnapshot::walk(const Cursor& cursor, CodeMap& code, LastWalk& last_walk) {
  if (walked_from == cursor) return;
  walked_from = cursor;
  Cursor moving = cursor;
  StackMemory memory(stack);
  frames.clear();
  end = unwind_callers(moving, code, memory, frames, kMaxStackFrames, &last_walk);
  frame_pointers = moving.frame_pointers;
  hash = hash_of(frames);
}

size_t Recovery::WalkedSnapshot::agreement(std::span<const Frame> inner) {
  size_t count = 0;
  for (auto frame = inner.rbegin(); frame != inner.rend(); ++frame) {
    uint64_t word = 0;
    if (frame->slot == 0) continue;
    if (!stack.read(frame->slot, word) || word != frame->word) break;
    ++count;
  }
  return count;
}

/// What one snapshot says about one sample.
struct Recovery::Evidence {
  WalkedSnapshot& snapshot;
  size_t agreement = 0;
  bool anchored = false;
  bool whole = false;

  bool usable() const { return anchored && whole; }
};

void Recovery::take_snapshot(const Host& host, uint32_t tid) {
  WalkedSnapshot& previous = snapshots_[newest_];
  newest_ = 1 - newest_;
  snapshots_[newest_].stack.take(host, tid, &previous.stack);
  previous.stack.freeze();
  for (WalkedSnapshot& snapshot : snapshots_) snapshot.walked_from.reset();
  newest_is_rated_ = false;
}

bool Recovery::callers_are_steady() const {
  return snapshots_rated_ == kSnapshotsRemembered && change_rate_ < kStableAgainRate;
}

void Recovery::update_change_rate(bool callers_differ) {
  if (newest_is_rated_) return;
  newest_is_rated_ = true;
  snapshots_rated_ = std::min(snapshots_rated_ + 1, kSnapshotsRemembered);
  const double change = callers_differ ? 1 : 0;
  change_rate_ += (change - change_rate_) / std::max(snapshots_rated_, kSnapshotsAtFirst);
  unstable_ = change_rate_ > (unstable_ ? kStableAgainRate : kUnstableRate);
}

StackEnd Recovery::complete(Nanos time, Cursor& cursor, std::span<const Frame> inner, CodeMap& code) {
  outer_ = {};
  newest_has_outer_ = false;
  const size_t comparable_slots = count_slots(inner);
  const auto examine = [&](WalkedSnapshot& snapshot) {
    Evidence evidence{snapshot};
    if (std::abs(snapshot.stack.time() - time) > kMaxDistance) return evidence;
    evidence.agreement = snapshot.agreement(inner);
    evidence.anchored = evidence.agreement >= std::min(comparable_slots, kAnchorFrames);
    snapshot.walk(cursor, code, last_walk_);
    evidence.whole = snapshot.end == StackEnd::exact || snapshot.end == StackEnd::too_deep;
    return evidence;
  };
  const Evidence after = examine(snapshots_[newest_]);
  const Evidence before = examine(snapshots_[1 - newest_]);

  const bool places_differ = !same_places(before.snapshot.frames, after.snapshot.frames);
  const bool is_in_large_kernel =
      comparable_slots == 0 &&
      code.locate(cursor.registers.pc(), cursor.is_return).origin == RuleOrigin::code;
  // Calls with arguments on the stack put their return addresses in different slots.
  const auto has_drivers_callers = [](const Evidence& other, const Evidence& usable) {
    if (!usable.usable() || !other.anchored || other.whole || usable.snapshot.frames.size() < 2) return false;
    const auto callers = std::span(usable.snapshot.frames).subspan(1);
    return other.snapshot.agreement(callers) == count_slots(callers);
  };
  const bool only_calls_differ = places_differ && is_in_large_kernel &&
                                 same_functions(before.snapshot.frames, after.snapshot.frames, code);
  const bool line_is_unknown =
      places_differ && is_in_large_kernel &&
      (only_calls_differ || has_drivers_callers(before, after) || has_drivers_callers(after, before));
  const bool callers_differ = places_differ && !line_is_unknown;
  const bool comparable = before.whole && after.whole && (before.anchored || after.anchored);
  if (comparable) update_change_rate(callers_differ);
  if (unstable_) return StackEnd::callers_unstable;

  const uint64_t combination =
      hash_of(inner.last(std::min(inner.size(), kAnchorFrames)), after.snapshot.hash);
  uint64_t& confirmed = confirmed_[combination % confirmed_.size()];
  const bool whole_and_alike = before.whole && after.whole && !places_differ;
  if (before.usable() || after.usable()) {
    if (whole_and_alike && comparable_slots > 0) confirmed = combination;
    const bool both_usable = before.usable() && after.usable();
    const bool tied = both_usable && callers_differ && before.agreement == after.agreement;
    const bool unchecked = !both_usable && comparable_slots == 0 && !line_is_unknown;
    if (tied || unchecked) return StackEnd::stack_moved;
  } else if (!whole_and_alike || confirmed != combination) {
    if (!after.snapshot.stack.readable()) return StackEnd::beyond_window;
    // Where both stop at the same place, the fault is in the code and not in the timing. Their frames count.
    const bool stop_alike = before.anchored && after.anchored && !callers_differ;
    if (!stop_alike || after.snapshot.end == StackEnd::beyond_window) return StackEnd::stack_moved;
  }

  const bool before_is_better = before.usable() && (!after.usable() || before.agreement > after.agreement);
  const WalkedSnapshot& believed = before_is_better ? before.snapshot : after.snapshot;
  outer_ = believed.frames;
  newest_has_outer_ = after.whole && (!before_is_better || !callers_differ);
  if (line_is_unknown) {
    without_line_ = believed.frames;
    for (size_t i = 0; i < without_line_.size(); ++i) {
      const bool is_unknown =
          only_calls_differ ? before.snapshot.frames[i].place != after.snapshot.frames[i].place : i == 0;
      if (is_unknown) without_line_[i].place = code.function_start(without_line_[i].place);
    }
    outer_ = without_line_;
  }
  cursor.frame_pointers = believed.frame_pointers;
  return believed.end == StackEnd::exact ? StackEnd::recovered : believed.end;
}

}  // namespace candor
