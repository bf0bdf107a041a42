#include "collector/stacks/recovery.h"

#include <algorithm>
#include <cstdlib>

namespace candor {
namespace {

constexpr size_t kAnchorFrames = 4;
constexpr Nanos kMaxDistance = 100 * kMillisecond;  // Between a sample and a look that speaks for it
constexpr double kUnstableRate = 0.15;
constexpr double kStableAgainRate = 0.08;
// The rate is a mean over about this many looks; at first over fewer, so that it rises at once.
constexpr int kLooksRemembered = 64;
constexpr int kLooksAtFirst = 8;

bool same_places(std::span<const Frame> a, std::span<const Frame> b) {
  return std::ranges::equal(a, b, {}, &Frame::place, &Frame::place);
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

void Recovery::Witness::walk(const Cursor& cursor, CodeMap& code) {
  if (from == cursor) return;
  from = cursor;
  Cursor moving = cursor;
  StackMemory stack(memory);
  frames.clear();
  end = unwind_callers(moving, code, stack, frames);
  frame_pointers = moving.frame_pointers;
}

size_t Recovery::Witness::agreement(std::span<const Frame> inner) {
  size_t count = 0;
  for (auto frame = inner.rbegin(); frame != inner.rend(); ++frame) {
    uint64_t word = 0;
    if (frame->slot == 0) continue;
    if (!memory.read(frame->slot, word) || word != frame->word) break;
    ++count;
  }
  return count;
}

void Recovery::look(uint32_t tid) {
  Witness& previous = witnesses_[newest_];
  newest_ ^= 1;
  witnesses_[newest_].memory.look(tid, &previous.memory);
  previous.memory.freeze();
  for (Witness& witness : witnesses_) witness.from.reset();
  rated_ = false;
}

bool Recovery::calm() const { return looks_rated_ == kLooksRemembered && change_rate_ < kStableAgainRate; }

StackEnd Recovery::complete(Nanos time, Cursor& cursor, std::span<const Frame> inner, CodeMap& code) {
  outer_ = {};
  const size_t slots = std::ranges::count_if(inner, [](const Frame& frame) { return frame.slot != 0; });
  Witness* const both[2] = {&witnesses_[newest_], &witnesses_[newest_ ^ 1]};
  size_t agreement[2] = {};
  bool anchored[2] = {};
  bool whole[2] = {};
  for (size_t i = 0; i < 2; ++i) {
    if (std::abs(both[i]->memory.time() - time) > kMaxDistance) continue;
    agreement[i] = both[i]->agreement(inner);
    anchored[i] = agreement[i] >= std::min(slots, kAnchorFrames);
    both[i]->walk(cursor, code);
    whole[i] = both[i]->end == StackEnd::exact || both[i]->end == StackEnd::too_deep;
  }

  const bool differ = whole[0] && whole[1] && !same_places(both[0]->frames, both[1]->frames);
  if (whole[0] && whole[1] && (anchored[0] || anchored[1]) && !std::exchange(rated_, true)) {
    looks_rated_ = std::min(looks_rated_ + 1, kLooksRemembered);
    change_rate_ += ((differ ? 1 : 0) - change_rate_) / std::max(looks_rated_, kLooksAtFirst);
    unstable_ = change_rate_ > (unstable_ ? kStableAgainRate : kUnstableRate);
  }
  if (unstable_) return StackEnd::callers_unstable;

  const bool witness[2] = {anchored[0] && whole[0], anchored[1] && whole[1]};
  if (!witness[0] && !witness[1]) {
    if (!both[0]->memory.readable()) return StackEnd::beyond_window;
    // Where both looks stop at the same place, the fault is in the code, not in the timing.
    const bool stuck = anchored[0] && anchored[1] && same_places(both[0]->frames, both[1]->frames);
    if (!stuck || both[0]->end == StackEnd::beyond_window) return StackEnd::stack_moved;
  } else if (witness[0] && witness[1] ? differ && agreement[0] == agreement[1] : slots == 0) {
    return StackEnd::stack_moved;  // A tie, or one look with nothing to check it against
  }

  const Witness& believed = *both[witness[1] && (!witness[0] || agreement[1] > agreement[0]) ? 1 : 0];
  outer_ = believed.frames;
  cursor.frame_pointers = believed.frame_pointers;
  return believed.end == StackEnd::exact ? StackEnd::recovered : believed.end;
}

}  // namespace candor
