#include "collector/unwind/code_walk.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <set>

namespace candor {
namespace {

constexpr size_t kLongestInstruction = 15;
constexpr size_t kMaxInstructions = 4000;
constexpr int64_t kStackSlot = 8;
constexpr int64_t kStackAlignment = 16;

// Registers as instructions number them, which differs from DWARF.
constexpr unsigned kRsp = 4;
constexpr unsigned kRbp = 5;
constexpr unsigned kGeneralRegisters = 16;

constexpr unsigned kEscape = 0x0f;
constexpr unsigned kTwoBytes = 0x100;  // Added to an opcode that follows kEscape

// The opcodes that can move the stack pointer.
constexpr unsigned kAddRegister = 0x01;
constexpr unsigned kSubRegister = 0x29;
constexpr unsigned kPushRax = 0x50;  // The other registers follow, here and for `pop`.
constexpr unsigned kPopRax = 0x58;
constexpr unsigned kPushImmediate = 0x68;
constexpr unsigned kPushByte = 0x6a;
constexpr unsigned kArithmeticImmediate = 0x81;
constexpr unsigned kArithmeticByte = 0x83;
constexpr unsigned kMovFromRegister = 0x89;
constexpr unsigned kMovToRegister = 0x8b;
constexpr unsigned kLea = 0x8d;
constexpr unsigned kLeave = 0xc9;
constexpr unsigned kIndirectGroup = 0xff;

// Where an opcode stands for a group of operations, `Instruction::reg` picks one.
constexpr unsigned kAddInGroup = 0;  // Of the arithmetic opcodes
constexpr unsigned kSubInGroup = 5;
constexpr unsigned kCmpInGroup = 7;
constexpr unsigned kPushInGroup = 6;  // Of kIndirectGroup

/// An instruction is: prefixes, [REX], opcode, [ModRM, [SIB], displacement], immediate.
struct Instruction {
  size_t length = 0;  // Zero if it is not understood
  unsigned opcode = 0;
  bool wide = false;       // Its operands have 64 bits.
  bool in_memory = false;  // Its `base` operand
  unsigned reg = 0;
  unsigned base = 0;
  int64_t displacement = 0;
  int64_t immediate = 0;
};

bool in(unsigned value, unsigned first, unsigned last) { return value >= first && value <= last; }

/// The opcodes below 0x40 are add, or, adc, sbb, and, sub, xor and cmp, each in a row of eight forms.
bool is_basic_arithmetic(unsigned op, unsigned first_form, unsigned last_form) {
  return op < 0x40 && in(op % 8, first_form, last_form);
}

bool has_modrm(unsigned op) {
  if (op >= kTwoBytes) {
    const bool lacks_it = in(op, 0x105, 0x10b) ||  // syscall to ud2
                          in(op, 0x130, 0x137) ||  // rdtsc and its neighbours
                          in(op, 0x180, 0x18f) ||  // Conditional jumps
                          op == 0x1a2 ||           // cpuid
                          in(op, 0x1c8, 0x1cf);    // bswap
    return !lacks_it;
  }
  return is_basic_arithmetic(op, 0, 3) ||  // Between registers and memory
         op == 0x63 ||                     // movsxd
         op == 0x69 || op == 0x6b ||       // imul
         in(op, 0x80, 0x8f) ||             // Arithmetic, test, xchg, mov, lea, pop
         in(op, 0xc0, 0xc1) ||             // Shifts by a constant
         in(op, 0xc6, 0xc7) ||             // mov of a constant
         in(op, 0xd0, 0xd3) ||             // Other shifts
         in(op, 0xd8, 0xdf) ||             // x87
         in(op, 0xf6, 0xf7) ||             // test, not, neg, mul, div
         in(op, 0xfe, 0xff);               // inc, dec, call, jmp, push
}

bool has_full_immediate(unsigned op) {
  return is_basic_arithmetic(op, 5, 5) ||  // With eax
         in(op, 0x68, 0x69) ||             // push, imul
         op == kArithmeticImmediate ||     // With any other operand
         op == 0xa9 ||                     // test
         op == 0xc7;                       // mov
}

bool has_byte_immediate(unsigned op) {
  return is_basic_arithmetic(op, 4, 4) ||        // With al
         op == 0x80 || op == kArithmeticByte ||  // With any other operand
         in(op, 0x6a, 0x6b) ||                   // push, imul
         in(op, 0x70, 0x7f) ||                   // Short conditional jumps
         op == 0xa8 ||                           // test
         in(op, 0xb0, 0xb7) || op == 0xc6 ||     // mov
         in(op, 0xc0, 0xc1) ||                   // Shifts
         in(op, 0xe0, 0xe3) || op == 0xeb ||     // loop, jrcxz, short jmp
         in(op, 0x170, 0x173) ||                 // SSE shuffles and shifts
         op == 0x1a4 || op == 0x1ac ||           // shld, shrd
         op == 0x1ba ||                          // Bit tests
         op == 0x1c2 || in(op, 0x1c4, 0x1c6);    // SSE compare, insert, extract, shuffle
}

size_t immediate_bytes(const Instruction& instruction, bool has_16_bit_prefix) {
  const unsigned op = instruction.opcode;
  const size_t full_size = has_16_bit_prefix && !instruction.wide ? 2 : 4;
  const bool is_mov_to_register = in(op, 0xb8, 0xbf);
  if (is_mov_to_register) return instruction.wide ? 8 : full_size;
  const bool is_long_branch = in(op, 0xe8, 0xe9) || in(op, 0x180, 0x18f);
  if (is_long_branch) return 4;
  const bool is_test_in_group = in(op, 0xf6, 0xf7) && instruction.reg % 8 < 2;
  if (is_test_in_group) return op == 0xf7 ? full_size : 1;
  if (has_full_immediate(op)) return full_size;
  return has_byte_immediate(op) ? 1 : 0;
}

/// musl is compiled for the baseline instruction set, and needs none of these.
bool is_beyond_baseline(unsigned op) {
  return op == 0x62 || in(op, 0xc4, 0xc5) ||  // AVX-512 and AVX
         in(op, 0xa0, 0xa3) ||                // mov with a 64-bit address
         op == 0x138 || op == 0x13a;          // Opcodes of three bytes
}

/// The bytes of one instruction, followed by enough zeros that no read passes the end.
class InstructionBytes {
 public:
  explicit InstructionBytes(std::string code) : code_(std::move(code)) {
    code_.resize(2 * kLongestInstruction + sizeof(uint64_t));
  }

  size_t taken() const { return taken_; }
  uint8_t peek() const { return static_cast<uint8_t>(code_[taken_]); }
  uint8_t take() { return static_cast<uint8_t>(code_[taken_++]); }

  int64_t take_signed(size_t bytes) {
    if (bytes == 0) return 0;
    uint64_t value = 0;
    std::memcpy(&value, &code_[taken_], bytes);
    taken_ += bytes;
    const size_t unused_bits = 64 - 8 * bytes;
    return static_cast<int64_t>(value << unused_bits) >> unused_bits;
  }

 private:
  std::string code_;
  size_t taken_ = 0;
};

/// The prefix that selects 64-bit operands, and the registers r8 to r15.
struct Rex {
  uint8_t bits = 0;

  static bool is_one(uint8_t byte) { return in(byte, 0x40, 0x4f); }
  bool wide() const { return (bits & 0b1000) != 0; }
  unsigned added_to_reg() const { return (bits & 0b0100) != 0 ? 8 : 0; }
  unsigned added_to_base() const { return (bits & 0b0001) != 0 ? 8 : 0; }
};

void decode_operands(InstructionBytes& code, Rex rex, Instruction& instruction) {
  enum Mode : uint8_t { no_displacement, byte_displacement, long_displacement, in_register };
  const unsigned modrm = code.take();
  const unsigned mode = modrm >> 6;
  const unsigned reg = modrm >> 3 & 7;
  unsigned base = modrm & 7;
  const bool has_sib = mode != in_register && base == kRsp;
  if (has_sib) base = code.take() & 7;
  const bool has_no_base = mode == no_displacement && base == kRbp;

  instruction.in_memory = mode != in_register;
  instruction.reg = reg + rex.added_to_reg();
  instruction.base = base + rex.added_to_base();
  if (mode == byte_displacement) instruction.displacement = code.take_signed(1);
  if (mode == long_displacement || has_no_base) instruction.displacement = code.take_signed(4);
}

Instruction decode(std::string bytes) {
  constexpr uint8_t k16BitPrefix = 0x66;
  // Operand and address size, lock, the two repeats, and the segments.
  constexpr std::array<uint8_t, 9> kPrefixes = {k16BitPrefix, 0x67, 0xf0, 0xf2, 0xf3, 0x2e, 0x3e, 0x64, 0x65};
  InstructionBytes code(std::move(bytes));
  bool has_16_bit_prefix = false;
  while (std::ranges::count(kPrefixes, code.peek()) > 0) {
    const uint8_t prefix = code.take();
    if (prefix == k16BitPrefix) has_16_bit_prefix = true;
  }
  Rex rex;
  if (Rex::is_one(code.peek())) rex.bits = code.take();

  Instruction instruction{.opcode = code.take(), .wide = rex.wide()};
  if (instruction.opcode == kEscape) instruction.opcode = kTwoBytes + code.take();
  if (is_beyond_baseline(instruction.opcode)) return {};
  if (has_modrm(instruction.opcode))
    decode_operands(code, rex, instruction);
  else
    instruction.base = instruction.opcode % 8 + rex.added_to_base();  // As in `push` and `pop`
  instruction.immediate = code.take_signed(immediate_bytes(instruction, has_16_bit_prefix));
  instruction.length = code.taken();
  return instruction;
}

/// A place in the stack: an offset from the value that rsp or rbp had at the start.
struct Place {
  unsigned from = kRsp;
  int64_t offset = 0;
};

/// One way through the code, run on places instead of values. A register is empty once an instruction has
/// given it a value that is no known place. At the `ret`, rsp points to the return address, and each
/// register that was popped on the way had been saved where it was popped from.
struct Path {
  uint64_t pc = 0;
  std::optional<Place> sp = Place{kRsp};
  std::optional<Place> bp = Place{kRbp};
  std::array<std::optional<Place>, kGeneralRegisters> popped_from{};

  std::optional<Place> value_of(unsigned reg) const {
    if (reg == kRsp) return sp;
    if (reg == kRbp) return bp;
    return std::nullopt;
  }
  void move_sp(int64_t bytes) {
    if (sp) sp->offset += bytes;
  }
  void pop(unsigned reg) {
    popped_from[reg] = sp;
    if (reg == kRbp) bp.reset();
    move_sp(kStackSlot);
  }

  void apply(const Instruction& instruction) {
    const unsigned op = instruction.opcode;
    const bool is_push = in(op, kPushRax, kPushRax + 7) || op == kPushImmediate || op == kPushByte ||
                         (op == kIndirectGroup && instruction.reg == kPushInGroup);
    const bool is_mov_to_bp = op == kMovFromRegister && !instruction.in_memory && instruction.base == kRbp;
    const bool targets_sp = instruction.wide && !instruction.in_memory && instruction.base == kRsp;
    if (is_push) {
      move_sp(-kStackSlot);
    } else if (in(op, kPopRax, kPopRax + 7)) {
      pop(instruction.base);
    } else if (op == kLeave) {
      sp = bp;
      pop(kRbp);
    } else if (op == kLea && instruction.reg == kRsp) {
      sp = value_of(instruction.base);
      move_sp(instruction.displacement);
    } else if (op == kMovToRegister && instruction.reg == kRsp) {
      sp.reset();
    } else if (is_mov_to_bp) {
      bp = instruction.reg == kRsp ? sp : std::nullopt;
    } else if (targets_sp) {
      apply_to_sp(instruction);
    }
  }

  void apply_to_sp(const Instruction& instruction) {
    const unsigned op = instruction.opcode;
    if (op == kMovFromRegister) {
      sp = instruction.reg == kRbp ? bp : std::nullopt;
    } else if (op == kAddRegister || op == kSubRegister) {
      sp.reset();
    } else if (op == kArithmeticImmediate || op == kArithmeticByte) {
      if (instruction.reg == kAddInGroup)
        move_sp(instruction.immediate);
      else if (instruction.reg == kSubInGroup)
        move_sp(-instruction.immediate);
      else if (instruction.reg != kCmpInGroup)
        sp.reset();
    }
  }

  /// For a path that has come to a `ret`.
  Rule rule(bool is_return) const {
    if (!sp || sp->offset < 0 || sp->offset > INT16_MAX) return {};
    const int64_t cfa_offset = sp->offset + kStackSlot;
    // Every call leaves the stack aligned. A path that breaks that has run on past a call that never returns.
    if (is_return && cfa_offset % kStackAlignment != 0) return {};

    const unsigned cfa_register = sp->from == kRbp ? arch::kFramePointer : arch::kStackPointer;
    Rule result{.kind = Rule::Kind::simple,
                .cfa_register = static_cast<uint8_t>(cfa_register),
                .return_offset = -kStackSlot,
                .cfa_offset = static_cast<int32_t>(cfa_offset)};
    for (size_t i = 0; i < result.saved.size(); ++i) {
      // Of the registers that a callee saves, DWARF numbers only rbp differently. The remainder is for
      // arm64, where this is compiled and never run.
      const unsigned dwarf_number = arch::kCalleeSaved[i];
      const unsigned reg = dwarf_number == arch::kFramePointer ? kRbp : dwarf_number % kGeneralRegisters;
      const std::optional<Place>& slot = popped_from[reg];
      if (slot && slot->from == sp->from) result.saved[i] = static_cast<int16_t>(slot->offset - cfa_offset);
    }
    return result;
  }
};

}  // namespace

bool is_musl(const ElfFile& file) {
  // xor %rbp,%rbp; mov %rsp,%rdi; lea _DYNAMIC(%rip),%rsi
  return file.header().e_machine == EM_X86_64 &&
         file.read_loaded(file.header().e_entry, 9) == "\x48\x31\xed\x48\x89\xe7\x48\x8d\x35";
}

Rule rule_from_code(const ElfFile& file, uint64_t pc, bool is_return) {
  // Paths that cross the fewest calls come first, since any call may be one that never returns.
  std::deque<Path> paths{{pc}};
  std::set<uint64_t> seen;
  while (!paths.empty() && seen.size() < kMaxInstructions) {
    Path path = paths.front();
    paths.pop_front();
    const std::string code =
        seen.insert(path.pc).second ? file.read_loaded(path.pc, kLongestInstruction) : "";
    const Instruction instruction = code.empty() ? Instruction() : decode(code);
    const unsigned op = instruction.opcode;
    if (instruction.length == 0 || op == 0xcc || op == 0xf4 || op == 0x10b ||
        (op == 0xff && instruction.reg == 4))
      continue;
    if (op == 0xc3) {
      if (const Rule rule = path.rule(is_return); rule.kind != Rule::Kind::none) return rule;
      continue;
    }
    path.pc += instruction.length;
    path.apply(instruction);
    if (op == 0xe8 || (op == 0xff && instruction.reg == 2)) {
      paths.push_back(path);
      continue;
    }
    const bool always_jumps = op == 0xe9 || op == 0xeb;
    if (always_jumps || in(op, 0x70, 0x7f) || in(op, 0x180, 0x18f))
      paths.emplace_front(path).pc += instruction.immediate;
    if (!always_jumps) paths.push_front(path);
  }
  return {};
}

}  // namespace candor
