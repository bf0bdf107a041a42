#include "collector/unwind/unwinder.h"

#include <optional>

namespace candor {
namespace {

using Kind = Rule::Kind;
/// Why a step did not happen; nothing if it did. A step that fails changes nothing.
using Stop = std::optional<StackEnd>;

constexpr uint64_t kWord = sizeof(uint64_t);
constexpr uint64_t kMaxScanBytes = 64 * kKiB;
constexpr uint64_t kMaxLeafBytes = 4 * kKiB;
constexpr uint64_t kMaxFrameBytes = kGiB;

constexpr uint64_t kSurvivesCalls = [] {
  uint64_t mask = 0;
  for (const uint8_t number : arch::kCalleeSaved) mask |= Registers::bit(number);
  return mask;
}();

class Walker {
 public:
  Walker(Cursor& cursor, CodeMap& code, StackMemory& memory)
      : cursor_(cursor), registers_(cursor.registers), code_(code), memory_(memory) {}

  StackEnd run(std::vector<Frame>& frames, size_t limit) {
    const CodeMap::Site* site = &code_.locate(registers_.pc(), cursor_.is_return);
    while (true) {
      if (site->rule.kind == Kind::root) return StackEnd::exact;
      if (frames.size() >= limit) return StackEnd::too_deep;
      memory_.take_miss();
      if (const Stop stop = step(*site)) return *stop;
      if (registers_.pc() == 0) return StackEnd::bad_unwind_info;
      site = &code_.locate(registers_.pc(), cursor_.is_return);
      if (site->kind == ModuleKind::unmapped) return StackEnd::unmapped_code;
      if (site->rule.kind == Kind::misplaced) return StackEnd::bad_unwind_info;
      frames.push_back({site->place, slot_, word_});
    }
  }

 private:
  Stop step(const CodeMap::Site& site) {
    switch (site.rule.kind) {
      case Kind::simple: return step_simple(site.rule);
      case Kind::complex: return step_complex(*site.rule.complex);
      case Kind::none: return step_without_table(site);
      default: return StackEnd::bad_unwind_info;
    }
  }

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
    if (memory_.read_register(registers_, rule.cfa_register, base) &&
        (rule.return_offset != 0 || !arch::kHasLinkRegister || registers_.has(arch::kReturnAddress)))
      return step_to(base + rule.cfa_offset, rule);
    if (memory_.take_miss()) return StackEnd::beyond_window;
    return scan(rule);
  }

  Stop step_to(uint64_t cfa, const Rule& rule) {
    const uint64_t sp = registers_.sp();
    const bool in_link_register = arch::kHasLinkRegister && rule.return_offset == 0;
    if (cfa - sp > kMaxFrameBytes || (!in_link_register && (cfa == sp || rule.return_offset == 0)))
      return StackEnd::bad_unwind_info;
    const uint64_t slot = in_link_register ? 0 : cfa + rule.return_offset;
    uint64_t word = 0;
    if (!(in_link_register ? memory_.read_register(registers_, arch::kReturnAddress, word)
                           : memory_.read(slot, word)))
      return StackEnd::beyond_window;
    for (size_t i = 0; i < rule.saved.size(); ++i)
      // In an epilogue, tables still name the slots of registers that have been popped.
      if (rule.saved[i] != 0 && cfa + rule.saved[i] >= sp)
        registers_.set_saved_at(arch::kCalleeSaved[i], cfa + rule.saved[i]);
    enter_caller(cfa, slot, word);
    return std::nullopt;
  }

  Stop step_complex(const ComplexRule& rule) {
    const auto cfa = evaluate(rule.cfa, registers_, 0, memory_);
    if (!cfa) return failure(StackEnd::register_unknown);
    Registers caller = registers_;
    caller.known &= kSurvivesCalls | (arch::kHasLinkRegister ? Registers::bit(arch::kReturnAddress) : 0);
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
    const unsigned source = caller.has(arch::kProgramCounter) ? arch::kProgramCounter : arch::kReturnAddress;
    uint64_t word = 0;
    uint64_t sp = 0;
    if (!memory_.read_register(caller, source, word) ||
        !memory_.read_register(caller, arch::kStackPointer, sp))
      return failure(StackEnd::bad_unwind_info);
    // A signal handler may run on a stack of its own.
    if (!rule.signal_frame && sp - registers_.sp() > kMaxFrameBytes) return StackEnd::bad_unwind_info;
    const uint64_t slot = caller.in_memory & Registers::bit(source) ? caller.values[source] : 0;
    registers_ = caller;
    enter_caller(sp, slot, word, rule.signal_frame ? caller.known : kSurvivesCalls);
    cursor_.is_return = !rule.signal_frame;
    return std::nullopt;
  }

  /// The site of `word` if it can be a return address.
  const CodeMap::Site* as_return_address(uint64_t word) {
    const CodeMap::Site& site = code_.locate(arch::strip_signature(word), true);
    return site.kind == ModuleKind::unmapped || site.rule.kind == Kind::misplaced ? nullptr : &site;
  }

  /// A stub or leaf function that has pushed nothing still has its return address where the call put it.
  bool step_frameless(CodeAddress place) {
    const uint64_t sp = registers_.sp();
    uint64_t word = 0;
    if (!(arch::kHasLinkRegister ? memory_.read_register(registers_, arch::kReturnAddress, word)
                                 : memory_.read(sp, word)))
      return false;
    const CodeMap::Site* caller = as_return_address(word);
    if (!caller || caller->kind != ModuleKind::elf) return false;
    const int32_t distance = caller->rule.call_distance;
    const bool called_nearby = distance != Rule::kIndirect &&
                               registers_.pc() - (arch::strip_signature(word) + distance) < kMaxLeafBytes;
    if (!called_nearby && caller->place.code == place.code && !code_.in_plt(place)) return false;
    enter_caller(arch::kHasLinkRegister ? sp : sp + kWord, arch::kHasLinkRegister ? 0 : sp, word);
    return true;
  }

  Stop step_without_table(const CodeMap::Site& site) {
    const ModuleKind kind = site.kind;
    if (kind == ModuleKind::unmapped) return StackEnd::unmapped_code;
    const StackEnd no_table =
        kind == ModuleKind::unreadable ? StackEnd::unreadable_code : StackEnd::no_unwind_info;
    if (!cursor_.is_return && kind == ModuleKind::elf && step_frameless(site.place)) return std::nullopt;
    memory_.take_miss();

    uint64_t fp = 0;
    if (!memory_.read_register(registers_, arch::kFramePointer, fp)) return failure(no_table);
    if (fp == 0 && followed_frame_pointer_ == registers_.sp()) return StackEnd::exact;  // The chain's end
    if (fp % kWord != 0 || fp - registers_.sp() > kMaxFrameBytes) return no_table;
    uint64_t word = 0;
    if (!memory_.read(fp + kWord, word)) return StackEnd::beyond_window;
    if (!as_return_address(word)) return no_table;
    registers_.set_saved_at(arch::kFramePointer, fp);
    enter_caller(fp + 2 * kWord, fp + kWord, word, Registers::bit(arch::kFramePointer));
    followed_frame_pointer_ = registers_.sp();
    cursor_.frame_pointers = true;
    return std::nullopt;
  }

  /// The table needs a register that was not captured, as for a blocked thread. Searches the frame for
  /// a return address whose call leads here; where the call is indirect, the rest of the stack must
  /// unwind from it.
  Stop scan(Rule rule) {
    if (rule.return_offset == 0) return StackEnd::register_unknown;
    const uint64_t pc = registers_.pc() - cursor_.is_return;
    const uint64_t sp = registers_.sp();
    for (uint64_t slot = sp; slot < sp + kMaxScanBytes; slot += kWord) {
      uint64_t word = 0;
      if (!memory_.read(slot, word)) break;
      const uint64_t cfa = slot - rule.return_offset;
      const CodeMap::Site* caller = cfa % 16 == 0 ? as_return_address(word) : nullptr;
      if (!caller || caller->rule.kind == Kind::none) continue;
      const int32_t distance = caller->rule.call_distance;
      if (distance == Rule::kIndirect ? !unwinds_from(cfa, rule)
                                      : !code_.call_reaches(arch::strip_signature(word) + distance, pc))
        continue;
      cursor_.scanned = true;
      return step_to(cfa, rule);
    }
    return StackEnd::register_unknown;
  }

  bool unwinds_from(uint64_t cfa, const Rule& rule) {
    if (on_trial_) return false;
    Cursor cursor = cursor_;
    Walker trial(cursor, code_, memory_);
    trial.on_trial_ = true;
    std::vector<Frame> frames;
    return !trial.step_to(cfa, rule) && trial.run(frames, kMaxStackFrames) == StackEnd::exact;
  }

  Cursor& cursor_;
  Registers& registers_;
  CodeMap& code_;
  StackMemory& memory_;
  uint64_t slot_ = 0;
  uint64_t word_ = 0;
  uint64_t followed_frame_pointer_ = 0;  // The stack pointer after the last such step
  bool on_trial_ = false;
};

}  // namespace

StackEnd unwind(Cursor& cursor, CodeMap& code, StackMemory& memory, std::vector<Frame>& frames) {
  frames.push_back({code.locate(cursor.registers.pc(), cursor.is_return).place});
  return unwind_callers(cursor, code, memory, frames);
}

StackEnd unwind_callers(Cursor& cursor, CodeMap& code, StackMemory& memory, std::vector<Frame>& frames,
                        size_t limit) {
  return Walker(cursor, code, memory).run(frames, limit);
}

}  // namespace candor
