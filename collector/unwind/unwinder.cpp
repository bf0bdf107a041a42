// A step turns the registers of one frame into those of its caller. The rule at the frame's address says how
// to compute the canonical frame address (CFA), which is the caller's stack pointer, and where the return
// address and the saved registers lie from there. The ways to step, from the surest down:
//
//   step_simple, step_complex   by the rule of an unwind table, or by one that the machine code implies
//   step_across_switch          Go has changed stacks: search the old one for the call that led here
//   scan                        the rule needs a register that was not captured: search for the return
//   step_frameless              no table, in the innermost frame: the return is where the call put it
//   step_by_frame_pointer       no table: follow the chain of saved frame pointers
//
// A step that leads to no return address had a wrong rule, or was the last of a fiber. Then the walk is made
// again, with a second opinion for that frame: the code's in place of a table's, or else the frame pointer.
//
// Invariants:
//   - A step that fails changes no register, so the walk can go on later with other memory.
//   - Except across a signal frame or a switch, the stack pointer never falls, and rises by at most
//     kMaxFrameBytes. One unsigned subtraction checks both, since a fall wraps around to a huge rise.
//   - A walk ends with a reason, and that is `exact` only at a root or the end of the frame pointers' chain.
#include "collector/unwind/unwinder.h"

#include <algorithm>
#include <optional>

#include "collector/unwind/last_walk.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

using Kind = Rule::Kind;
/// Why a step did not happen; nothing if it did. A step that fails changes nothing.
using Stop = std::optional<StackEnd>;

constexpr uint64_t kWord = sizeof(uint64_t);
constexpr uint64_t kMaxScanBytes = 64 * kKiB;
constexpr uint64_t kMaxLeafBytes = 4 * kKiB;
constexpr uint64_t kMaxFrameBytes = kGiB;
constexpr uint64_t kCfaAlignment = 16;
constexpr uint64_t kMaxGoFrameBytes = 4 * kKiB;
constexpr size_t kMaxSecondOpinions = 3;
constexpr size_t kStepsToConfirm = 2;  // So many must succeed from an inferred step on, for it to stand.
constexpr uint64_t kNoSlot = 0;        // The return address was in a register.

constexpr uint64_t kSurvivesCalls = [] {
  uint64_t mask = 0;
  for (const uint8_t number : arch::kCalleeSaved) mask |= Registers::bit(number);
  return mask;
}();

bool is_wrong_turn(StackEnd end) {
  return end == StackEnd::bad_unwind_info || end == StackEnd::unmapped_code;
}

/// A step, for judging a walk that it has ended.
struct LastStep {
  size_t depth = 0;  // How many frames there were before it
  RuleOrigin origin = RuleOrigin::table;
  bool from_caller = false;  // From a frame other than the innermost
  uint64_t slot = kNoSlot;   // Where it looked for the return address
  bool found_mark =
      false;  // It found zero there, or code that follows no call: what libraries put under a fiber.
};

class Walker {
 public:
  /// The steps from the depths in `doubted` take a second opinion.
  Walker(Cursor& cursor, CodeMap& code, StackMemory& memory, std::span<const size_t> doubted = {},
         LastWalk* last_walk = nullptr)
      : cursor_(cursor),
        registers_(cursor.registers),
        code_(code),
        memory_(memory),
        doubted_(doubted),
        last_walk_(last_walk) {}

  StackEnd run(std::vector<Frame>& frames, size_t limit) {
    const CodeMap::Site* site = &code_.locate(registers_.pc(), cursor_.is_return);
    while (true) {
      if (site->rule.kind == Kind::root) {
        note_checkpoint(frames.size());
        return StackEnd::exact;
      }
      if (frames.size() >= limit) return StackEnd::too_deep;
      forget_misses();
      const uint64_t callee = registers_.pc() - cursor_.is_return;
      last_ = {frames.size(), site->origin, cursor_.is_return};
      const bool is_doubted = std::ranges::count(doubted_, frames.size()) > 0;
      const bool is_plain = !is_doubted && step_plainly(*site);
      if (!is_plain) {
        note_checkpoint(frames.size());
        const Stop stop = is_doubted ? step_by_second_opinion(*site) : step(*site);
        if (stop) return *stop;
      }

      site = &code_.locate(registers_.pc(), cursor_.is_return);
      last_.slot = slot_;
      last_.found_mark = registers_.pc() == 0 || site->rule.kind == Kind::misplaced;
      if (last_.found_mark) return StackEnd::bad_unwind_info;
      if (site->kind == ModuleKind::unmapped) return StackEnd::unmapped_code;
      // A goroutine's stack is read later than the sample, and is full of old return addresses.
      const bool needs_proof = depth_of_switch_ && site->origin == RuleOrigin::go_table;
      if (needs_proof && site->rule.call_distance != Rule::kIndirect) {
        if (!calls_directly(word_, callee)) {
          frames.resize(*depth_of_switch_);
          return StackEnd::stack_moved;
        }
        site = &code_.locate(registers_.pc(), cursor_.is_return);
      }
      frames.push_back({site->place, slot_, word_});
      if (is_plain && last_walk_ && !depth_of_switch_ &&
          last_walk_->skip_shared_frames(frames, registers_, memory_)) {
        site = &code_.locate(registers_.pc(), true);
        frames.back().place = site->place;  // Its file may have been too slow to name it then.
      }
    }
  }

  const LastStep& last_step() const { return last_; }
  /// The depth of the last step that took its rule from the code.
  std::optional<size_t> last_inference() const { return last_inference_; }

 private:
  void note_checkpoint(size_t depth) {
    if (last_walk_) last_walk_->note_checkpoint(depth, registers_);
  }

  /// What `step` does for nearly every frame: a table gives the CFA from the stack pointer, and the return
  /// address can be read. False, with nothing changed, for any other case.
  bool step_plainly(const CodeMap::Site& site) {
    const Rule& rule = site.rule;
    const bool is_plain = rule.kind == Kind::simple && site.origin == RuleOrigin::table &&
                          rule.cfa_register == arch::kStackPointer && rule.return_offset != 0 &&
                          rule.cfa_offset > 0 && static_cast<uint64_t>(rule.cfa_offset) <= kMaxFrameBytes;
    if (!is_plain || !registers_.has_value(arch::kStackPointer)) return false;
    const uint64_t sp = registers_.sp();
    const uint64_t cfa = sp + rule.cfa_offset;
    uint64_t word = 0;
    if (!memory_.read(cfa + rule.return_offset, word)) return false;
    note_saved_registers(rule, cfa, sp);
    enter_caller(cfa, cfa + rule.return_offset, word);
    return true;
  }

  Stop step(const CodeMap::Site& site) {
    if (site.origin == RuleOrigin::code) {
      cursor_.inferred = true;
      last_inference_ = last_.depth;
    }
    switch (site.rule.kind) {
      case Kind::simple: return step_simple(site.rule);
      case Kind::complex: return step_complex(*site.rule.complex);
      case Kind::stack_switch: return step_across_switch();
      case Kind::none: return step_without_table(site);
      default: return StackEnd::bad_unwind_info;
    }
  }

  Stop step_by_second_opinion(const CodeMap::Site& site) {
    if (site.origin == RuleOrigin::code) return step_without_table(site);
    if (site.kind != ModuleKind::elf) return StackEnd::unmapped_code;
    const CodeMap::Site& inferred = code_.read_code(site.place, cursor_.is_return);
    if (inferred.origin != RuleOrigin::code) return StackEnd::no_unwind_info;
    return step(inferred);
  }

  void forget_misses() { memory_.take_miss(); }

  /// Blames the window if a read fell outside it.
  StackEnd failure(StackEnd otherwise) { return memory_.take_miss() ? StackEnd::beyond_window : otherwise; }

  /// Moves to a caller whose return address `word` was found at `slot`.
  void enter_caller(uint64_t sp, uint64_t slot, uint64_t word, uint64_t surviving = kSurvivesCalls) {
    registers_.known &= surviving;
    registers_.in_memory &= surviving;
    registers_.set(arch::kStackPointer, sp);
    registers_.set(arch::kProgramCounter, arch::strip_signature(word));
    cursor_.is_return = true;
    slot_ = slot;
    word_ = word;
  }

  Stop step_simple(const Rule& rule) {
    uint64_t base = 0;
    const bool has_base = memory_.read_register(registers_, rule.cfa_register, base);
    const bool can_find_return = !returns_by_link_register(rule) || registers_.has(arch::kReturnAddress);
    if (has_base && can_find_return) return step_to(base + rule.cfa_offset, rule);
    if (memory_.take_miss()) return StackEnd::beyond_window;
    return scan(rule);
  }

  static bool returns_by_link_register(const Rule& rule) {
    return arch::kHasLinkRegister && rule.return_offset == 0;
  }

  /// Applies a simple rule whose CFA is known.
  Stop step_to(uint64_t cfa, const Rule& rule) {
    const uint64_t sp = registers_.sp();
    if (cfa - sp > kMaxFrameBytes) return StackEnd::bad_unwind_info;

    uint64_t slot = kNoSlot;
    uint64_t word = 0;
    if (returns_by_link_register(rule)) {
      if (!memory_.read_register(registers_, arch::kReturnAddress, word)) return StackEnd::beyond_window;
    } else {
      const bool has_room_for_return = cfa != sp && rule.return_offset != 0;
      if (!has_room_for_return) return StackEnd::bad_unwind_info;
      slot = cfa + rule.return_offset;
      if (!memory_.read(slot, word)) return StackEnd::beyond_window;
    }

    note_saved_registers(rule, cfa, sp);
    enter_caller(cfa, slot, word);
    return std::nullopt;
  }

  /// Without branches, since which registers a function saves cannot be predicted.
  void note_saved_registers(const Rule& rule, uint64_t cfa, uint64_t sp) {
    uint64_t saved = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < arch::kCalleeSaved.size(); ++i) {
      const uint64_t saved_at = cfa + rule.saved[i];
      // In an epilogue, tables still name the slots of registers that have been popped.
      const uint64_t all_if_saved = 0 - (uint64_t{rule.saved[i] != 0} & uint64_t{saved_at >= sp});
      uint64_t& value = registers_.values[arch::kCalleeSaved[i]];
      value = (saved_at & all_if_saved) | (value & ~all_if_saved);
      saved |= Registers::bit(arch::kCalleeSaved[i]) & all_if_saved;
    }
    registers_.known |= saved;
    registers_.in_memory |= saved;
  }

  Stop step_complex(const ComplexRule& rule) {
    constexpr uint64_t kLinkRegister = arch::kHasLinkRegister ? Registers::bit(arch::kReturnAddress) : 0;
    const auto cfa = evaluate(rule.cfa, registers_, 0, memory_);
    if (!cfa) return failure(StackEnd::register_unknown);

    Registers caller = registers_;
    caller.known &= kSurvivesCalls | kLinkRegister;
    caller.set(arch::kStackPointer, cfa->value);
    for (unsigned number = 0; number < arch::kRegisterCount; ++number) {
      if (rule.registers[number].empty()) continue;
      const auto result = evaluate(rule.registers[number], registers_, cfa->value, memory_);
      if (!result && memory_.take_miss()) return StackEnd::beyond_window;
      if (!result)
        caller.known &= ~Registers::bit(number);
      else if (result->is_address)
        caller.set_saved_at(number, result->value);
      else
        caller.set(number, result->value);
    }

    const unsigned pc_source =
        caller.has(arch::kProgramCounter) ? arch::kProgramCounter : arch::kReturnAddress;
    uint64_t word = 0;
    uint64_t sp = 0;
    if (!memory_.read_register(caller, pc_source, word)) return failure(StackEnd::bad_unwind_info);
    if (!memory_.read_register(caller, arch::kStackPointer, sp)) return failure(StackEnd::bad_unwind_info);
    // A signal handler may run on a stack of its own.
    if (!rule.signal_frame && sp - registers_.sp() > kMaxFrameBytes) return StackEnd::bad_unwind_info;

    const bool pc_was_on_stack = (caller.in_memory & Registers::bit(pc_source)) != 0;
    const uint64_t slot = pc_was_on_stack ? caller.values[pc_source] : kNoSlot;
    registers_ = caller;
    enter_caller(sp, slot, word, rule.signal_frame ? caller.known : kSurvivesCalls);
    cursor_.is_return = !rule.signal_frame;
    return std::nullopt;
  }

  /// The site of `word` if it can be a return address.
  const CodeMap::Site* as_return_address(uint64_t word) {
    const CodeMap::Site& site = code_.locate(arch::strip_signature(word), true);
    const bool follows_a_call = site.kind != ModuleKind::unmapped && site.rule.kind != Kind::misplaced;
    return follows_a_call ? &site : nullptr;
  }

  /// A stub or leaf function that has pushed nothing still has its return address where the call put it.
  bool step_frameless(CodeAddress place) {
    const uint64_t sp = registers_.sp();
    uint64_t word = 0;
    const bool has_word = arch::kHasLinkRegister
                              ? memory_.read_register(registers_, arch::kReturnAddress, word)
                              : memory_.read(sp, word);
    if (!has_word) return false;
    const CodeMap::Site* caller = as_return_address(word);
    if (!caller || caller->kind != ModuleKind::elf) return false;

    // The word may be stale. It is believed for a call to just before here, from another file, or to a stub.
    const int32_t distance = caller->rule.call_distance;
    const uint64_t call_target = arch::strip_signature(word) + distance;
    const bool called_nearby = distance != Rule::kIndirect && registers_.pc() - call_target < kMaxLeafBytes;
    const bool from_other_file = caller->place.code != place.code;
    if (!called_nearby && !from_other_file && !code_.in_plt(place)) return false;

    if (arch::kHasLinkRegister)
      enter_caller(sp, kNoSlot, word);
    else
      enter_caller(sp + kWord, sp, word);
    return true;
  }

  Stop step_without_table(const CodeMap::Site& site) {
    const ModuleKind kind = site.kind;
    if (kind == ModuleKind::unmapped) return StackEnd::unmapped_code;
    const StackEnd no_table =
        kind == ModuleKind::unreadable ? StackEnd::unreadable_code : StackEnd::no_unwind_info;
    const bool may_be_frameless = !cursor_.is_return && kind == ModuleKind::elf;
    if (may_be_frameless) {
      const bool stepped = step_frameless(site.place);
      if (stepped) return std::nullopt;
    }
    forget_misses();
    return step_by_frame_pointer(no_table);
  }

  /// The frame pointer points to two words: the caller's frame pointer, and the return address.
  /// `no_table` is the reason to give if it does not.
  Stop step_by_frame_pointer(StackEnd no_table) {
    uint64_t fp = 0;
    if (!memory_.read_register(registers_, arch::kFramePointer, fp)) return failure(no_table);
    const bool came_by_frame_pointer = sp_after_frame_pointer_ == registers_.sp();
    if (fp == 0 && came_by_frame_pointer) return StackEnd::exact;  // The chain's end
    const bool points_into_stack = fp % kWord == 0 && fp - registers_.sp() <= kMaxFrameBytes;
    if (!points_into_stack) return no_table;

    const uint64_t slot = fp + kWord;
    uint64_t word = 0;
    if (!memory_.read(slot, word)) return StackEnd::beyond_window;
    if (!as_return_address(word)) return no_table;
    registers_.set_saved_at(arch::kFramePointer, fp);
    enter_caller(slot + kWord, slot, word, Registers::bit(arch::kFramePointer));
    sp_after_frame_pointer_ = registers_.sp();
    cursor_.frame_pointers = true;
    return std::nullopt;
  }

  /// Whether `word` is a return address whose call is to the function of `pc`.
  bool calls_directly(uint64_t word, uint64_t pc) {
    const CodeMap::Site* caller = as_return_address(word);
    if (!caller || caller->rule.call_distance == Rule::kIndirect) return false;
    return code_.call_reaches(word + caller->rule.call_distance, pc);
  }

  /// The frame pointer is that of the function that switched, or, if it has none, that of its caller.
  Stop step_across_switch() {
    uint64_t fp = 0;
    if (arch::kHasLinkRegister || !memory_.read_register(registers_, arch::kFramePointer, fp))
      return failure(StackEnd::stack_switch);
    if (fp == 0) return StackEnd::stack_switch;
    const uint64_t pc = registers_.pc() - cursor_.is_return;
    const uint64_t frame_end = fp + 2 * kWord;
    for (uint64_t slot = frame_end - kWord; frame_end - slot < kMaxGoFrameBytes; slot -= kWord) {
      uint64_t word = 0;
      if (!memory_.read(slot, word)) return StackEnd::beyond_window;
      const CodeMap::Site* caller = as_return_address(word);
      const bool is_own_frame = slot + kWord == frame_end;
      const bool fills_frame = caller && slot + kWord + caller->rule.cfa_offset == frame_end;
      if (!(is_own_frame || fills_frame) || !calls_directly(word, pc)) continue;
      if (is_own_frame) registers_.set_saved_at(arch::kFramePointer, fp);
      enter_caller(slot + kWord, slot, word, Registers::bit(arch::kFramePointer));
      depth_of_switch_ = last_.depth;
      cursor_.inferred = true;
      return std::nullopt;
    }
    return StackEnd::stack_switch;
  }

  /// The table needs a register that was not captured, as for a blocked thread. Searches the frame for
  /// a return address whose call leads here; where the call is indirect, the rest of the stack must
  /// unwind from it.
  Stop scan(Rule rule) {
    if (rule.return_offset == 0) return StackEnd::register_unknown;
    const uint64_t pc = cursor_.is_return ? registers_.pc() - 1 : registers_.pc();  // Inside the call
    const uint64_t sp = registers_.sp();
    for (uint64_t slot = sp; slot < sp + kMaxScanBytes; slot += kWord) {
      uint64_t word = 0;
      if (!memory_.read(slot, word)) break;
      const uint64_t cfa = slot - rule.return_offset;
      if (cfa % kCfaAlignment != 0) continue;
      const CodeMap::Site* caller = as_return_address(word);
      if (!caller || caller->rule.kind == Kind::none) continue;
      const int32_t distance = caller->rule.call_distance;
      const uint64_t call_target = arch::strip_signature(word) + distance;
      const bool leads_here =
          distance == Rule::kIndirect ? unwinds_from(cfa, rule) : code_.call_reaches(call_target, pc);
      if (!leads_here) continue;
      cursor_.inferred = true;
      return step_to(cfa, rule);
    }
    return StackEnd::register_unknown;
  }

  /// Tries the rest of the walk on a copy. A trial starts no other, which bounds the work.
  bool unwinds_from(uint64_t cfa, const Rule& rule) {
    if (on_trial_) return false;
    Cursor cursor = cursor_;
    Walker trial(cursor, code_, memory_);
    trial.on_trial_ = true;
    std::vector<Frame> frames;
    const Stop stop = trial.step_to(cfa, rule);
    if (stop) return false;
    return trial.run(frames, kMaxStackFrames) == StackEnd::exact;
  }

  Cursor& cursor_;
  Registers& registers_;
  CodeMap& code_;
  StackMemory& memory_;
  std::span<const size_t> doubted_;
  LastWalk* last_walk_;
  uint64_t slot_ = kNoSlot;  // Of the last step, like `word_`: see Frame.
  uint64_t word_ = 0;
  uint64_t sp_after_frame_pointer_ = 0;  // After the last step by frame pointer
  LastStep last_;
  std::optional<size_t> last_inference_;
  std::optional<size_t> depth_of_switch_;  // The last one
  bool on_trial_ = false;
};

struct Outcome {
  StackEnd end;
  LastStep last;
  std::optional<size_t> last_inference;
};

/// Whether one of the words just above `slot` can be a return address, and so the stack may go on.
bool has_return_above(uint64_t slot, CodeMap& code, StackMemory& memory) {
  uint64_t word = 0;
  for (uint64_t at = slot + kWord; at - slot <= kMaxLeafBytes && memory.read(at, word); at += kWord) {
    const CodeMap::Site& site = code.locate(arch::strip_signature(word), true);
    if (site.kind == ModuleKind::elf && site.rule.kind != Kind::misplaced) return true;
  }
  return false;
}

/// Whether a step that found a mark has reached the start of a fiber. The code must agree with the table on
/// the place, or else never return, as is usual for the function that a fiber starts in.
bool ends_fiber(const LastStep& by_table, const Outcome& by_code, CodeMap& code, StackMemory& memory) {
  if (!by_table.found_mark || by_table.origin != RuleOrigin::table || by_table.slot == kNoSlot) return false;
  if (by_code.last.slot == by_table.slot) return true;
  const bool never_returns = by_code.end == StackEnd::no_unwind_info;
  return never_returns && by_table.from_caller && !has_return_above(by_table.slot, code, memory);
}

/// In memory that is not of one instant, a mark may only be what has overwritten a return address.
StackEnd walk_with_second_opinions(Cursor& cursor, CodeMap& code, StackMemory& memory,
                                   std::vector<Frame>& frames, size_t limit, bool is_of_one_instant,
                                   LastWalk* last_walk) {
  const Cursor start = cursor;
  const size_t known_frames = frames.size();
  std::vector<size_t> doubted;
  const auto walk = [&] {
    cursor = start;
    frames.resize(known_frames);
    Walker walker(cursor, code, memory, doubted, last_walk);
    const StackEnd end = walker.run(frames, limit);
    if (last_walk) std::exchange(last_walk, nullptr)->finish(frames);
    return Outcome{end, walker.last_step(), walker.last_inference()};
  };

  Outcome outcome = walk();
  while (is_wrong_turn(outcome.end) && doubted.size() < kMaxSecondOpinions) {
    const size_t depth = outcome.last.depth;
    const bool is_on_firm_ground = !cursor.inferred && !cursor.frame_pointers;
    doubted.push_back(depth);
    const Outcome second = walk();
    const bool got_further = frames.size() > depth || second.end == StackEnd::beyond_window;
    if (got_further) {
      outcome = second;
    } else if (is_of_one_instant && is_on_firm_ground && ends_fiber(outcome.last, second, code, memory)) {
      cursor.inferred = true;
      return StackEnd::exact;
    } else {
      break;
    }
  }
  const std::optional<size_t> inference = outcome.last_inference;
  const bool is_unconfirmed = inference && frames.size() < *inference + kStepsToConfirm;
  if (is_wrong_turn(outcome.end) && is_unconfirmed) frames.resize(*inference);
  return outcome.end;
}

}  // namespace

StackEnd unwind(Cursor& cursor, CodeMap& code, StackMemory& memory, std::vector<Frame>& frames,
                LastWalk* last_walk) {
  frames.push_back({code.locate(cursor.registers.pc(), cursor.is_return).place});
  return walk_with_second_opinions(cursor, code, memory, frames, kMaxStackFrames, true, last_walk);
}

StackEnd unwind_callers(Cursor& cursor, CodeMap& code, StackMemory& memory, std::vector<Frame>& frames,
                        size_t limit, LastWalk* last_walk) {
  return walk_with_second_opinions(cursor, code, memory, frames, limit, false, last_walk);
}

}  // namespace candor
