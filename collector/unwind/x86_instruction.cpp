#include "collector/unwind/x86_instruction.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace candor::x86 {
namespace {

constexpr unsigned kMapSize = 0x100;
constexpr uint8_t k16BitPrefix = 0x66;

bool in(unsigned value, unsigned first, unsigned last) { return value >= first && value <= last; }

/// The opcodes below 0x40 are add, or, adc, sbb, and, sub, xor and cmp, each in a row of eight forms.
bool is_basic_arithmetic(unsigned op, unsigned first_form, unsigned last_form) {
  return op < 0x40 && in(op % 8, first_form, last_form);
}

bool has_modrm(unsigned op) {
  if (op >= kMapSize) {
    const bool lacks_it = in(op, 0x105, 0x10b) ||        // syscall to ud2
                          in(op, 0x130, 0x137) ||        // rdtsc and its neighbours
                          op == 0x10e || op == 0x177 ||  // femms, emms, vzeroupper
                          in(op, 0x180, 0x18f) ||        // Conditional jumps
                          op == 0x1a2 ||                 // cpuid
                          in(op, 0x1c8, 0x1cf);          // bswap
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
         op == 0x81 ||                     // Arithmetic with any other operand
         op == 0xa9 ||                     // test
         op == 0xc7;                       // mov
}

bool has_byte_immediate(unsigned op) {
  return is_basic_arithmetic(op, 4, 4) ||        // With al
         op == 0x80 || op == 0x83 ||             // With any other operand
         in(op, 0x6a, 0x6b) ||                   // push, imul
         in(op, 0x70, 0x7f) ||                   // Short conditional jumps
         op == 0xa8 ||                           // test
         in(op, 0xb0, 0xb7) || op == 0xc6 ||     // mov
         in(op, 0xc0, 0xc1) ||                   // Shifts
         in(op, 0xe0, 0xe3) || op == 0xeb ||     // loop, jrcxz, short jmp
         in(op, 0x170, 0x173) ||                 // Vector shuffles and shifts
         op == 0x1a4 || op == 0x1ac ||           // shld, shrd
         op == 0x1ba ||                          // Bit tests
         op == 0x1c2 || in(op, 0x1c4, 0x1c6) ||  // Vector compare, insert, extract, shuffle
         in(op, 0x300, 0x3ff);
}

size_t immediate_bytes(const Instruction& instruction) {
  const unsigned op = instruction.opcode;
  const size_t full_size = instruction.prefix == k16BitPrefix && !instruction.wide ? 2 : 4;
  const bool is_mov_to_register = in(op, 0xb8, 0xbf);
  if (is_mov_to_register) return instruction.wide ? 8 : full_size;
  const bool has_absolute_address = in(op, 0xa0, 0xa3);
  if (has_absolute_address) return 8;
  const bool is_long_branch = in(op, 0xe8, 0xe9) || in(op, 0x180, 0x18f);
  if (is_long_branch) return 4;
  const bool is_test_in_group = in(op, 0xf6, 0xf7) && instruction.reg % 8 < 2;
  if (is_test_in_group) return op == 0xf7 ? full_size : 1;
  if (has_full_immediate(op)) return full_size;
  return has_byte_immediate(op) ? 1 : 0;
}

/// Compilers and libraries have no use for these, so they are a sign that the bytes are no code.
bool is_unexpected(const Instruction& instruction) {
  const unsigned op = instruction.opcode;
  return is_basic_arithmetic(op, 6, 7) || in(op, 0x60, 0x61) ||             // Invalid with 64 bits
         in(op, 0x6c, 0x6f) || in(op, 0xe4, 0xe7) || in(op, 0xec, 0xef) ||  // Ports
         op == 0x8f ||                                                      // pop to memory, and AMD's XOP
         op == 0xc2 || op == 0xc8 || in(op, 0xca, 0xcf) ||  // Other returns, enter, interrupts
         op == 0xf4 || op == 0x10b ||                       // hlt, ud2
         op == 0x10f ||                                     // 3DNow
         in(op, 0x1a0, 0x1a1) || in(op, 0x1a8, 0x1a9);      // push and pop of segments
}

/// The bytes of one instruction, followed by enough zeros that no read passes the end.
class InstructionBytes {
 public:
  explicit InstructionBytes(std::string_view code) { code.copy(code_.data(), kLongestInstruction); }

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
  std::array<char, 3 * kLongestInstruction> code_{};
  size_t taken_ = 0;
};

/// The three bits that select the registers r8 to r15, in the order that REX has them.
struct HighRegisters {
  unsigned bits = 0;

  unsigned added_to_reg() const { return (bits & 0b100) != 0 ? 8 : 0; }
  unsigned added_to_index() const { return (bits & 0b010) != 0 ? 8 : 0; }
  unsigned added_to_base() const { return (bits & 0b001) != 0 ? 8 : 0; }
};

/// Returns whether one of them changes what an address means.
bool take_prefixes(InstructionBytes& code, Instruction& instruction) {
  bool changes_address = false;
  while (true) {
    const uint8_t byte = code.peek();
    const bool chooses_instruction = byte == k16BitPrefix || in(byte, 0xf2, 0xf3);
    const bool is_segment_or_address_size = in(byte, 0x64, 0x65) || byte == 0x67;
    const bool is_lock_or_ignored =
        byte == 0xf0 || byte == 0x26 || byte == 0x2e || byte == 0x36 || byte == 0x3e;
    if (!chooses_instruction && !is_segment_or_address_size && !is_lock_or_ignored) return changes_address;
    if (chooses_instruction) instruction.prefix = byte;
    changes_address |= is_segment_or_address_size;
    code.take();
  }
}

/// VEX (C5, C4) and EVEX (62) hold the escape, the prefix, REX and a third register. Registers are inverted.
HighRegisters take_vex_opcode(InstructionBytes& code, Instruction& instruction) {
  constexpr std::array<uint8_t, 4> kPrefixes = {0, k16BitPrefix, 0xf3, 0xf2};
  const uint8_t form = code.take();
  const bool is_short = form == 0xc5;
  const unsigned first = code.take();
  const unsigned second = is_short ? first : code.take();
  if (form == 0x62) code.take();  // Masking and vector length

  const unsigned map = is_short ? 1 : first & 0b111;
  instruction.has_vex = true;
  instruction.wide = !is_short && (second & 0x80) != 0;
  instruction.vex_reg = ~second >> 3 & 0b1111;
  instruction.prefix = kPrefixes[second & 0b11];
  instruction.opcode = map * kMapSize + code.take();
  return {~first >> 5 & (is_short ? 0b100 : 0b111)};
}

HighRegisters take_opcode(InstructionBytes& code, Instruction& instruction) {
  if (code.peek() == 0x62 || in(code.peek(), 0xc4, 0xc5)) return take_vex_opcode(code, instruction);
  instruction.has_rex = in(code.peek(), 0x40, 0x4f);
  const unsigned rex = instruction.has_rex ? code.take() : 0;
  instruction.wide = (rex & 0b1000) != 0;
  unsigned op = code.take();
  if (op == 0x0f) op = kMapSize + code.take();
  if (op == 0x138) op = 2 * kMapSize + code.take();
  if (op == 0x13a) op = 3 * kMapSize + code.take();
  instruction.opcode = op;
  return {rex};
}

void take_operands(InstructionBytes& code, HighRegisters high, Instruction& instruction) {
  enum Mode : uint8_t { no_displacement, byte_displacement, long_displacement, in_register };
  const unsigned modrm = code.take();
  const unsigned mode = modrm >> 6;
  unsigned base = modrm & 7;
  bool has_index = false;
  const bool has_sib = mode != in_register && base == rsp;
  if (has_sib) {
    const unsigned sib = code.take();
    base = sib & 7;
    has_index = (sib >> 3 & 7) + high.added_to_index() != rsp;
  }
  const bool has_no_base = mode == no_displacement && base == rbp;

  instruction.reg = (modrm >> 3 & 7) + high.added_to_reg();
  instruction.base = base + high.added_to_base();
  instruction.in_memory = mode != in_register;
  instruction.plain_address = instruction.in_memory && !has_index && !has_no_base;
  instruction.relative_address = has_no_base && !has_sib;
  if (mode == byte_displacement) instruction.displacement = code.take_signed(1);
  if (mode == long_displacement || has_no_base) instruction.displacement = code.take_signed(4);
}

/// The registers that an instruction's operands name.
struct Operands {
  RegisterSet reg;
  RegisterSet base;  // Empty if it is in memory

  explicit Operands(const Instruction& instruction) {
    const unsigned op = instruction.opcode;
    const bool is_even_of_pair = op % 2 == 0 && (op < 0x40 || in(op, 0x80, 0x8a) || in(op, 0xc0, 0xfe));
    const bool writes_bytes = is_even_of_pair || in(op, 0xb0, 0xb7) || in(op, 0x190, 0x19f);
    // Without REX, the byte registers 4 to 7 are the second bytes of registers 0 to 3.
    const unsigned count = writes_bytes && !instruction.has_rex ? 4 : kGeneralRegisters;
    reg = set_of(instruction.reg % count);
    base = instruction.in_memory ? 0 : set_of(instruction.base % count);
  }
};

RegisterSet written_by_basic(const Instruction& instruction, Operands operands) {
  const unsigned op = instruction.opcode;
  const unsigned operation = instruction.reg % 8;
  const bool compares = in(op, 0x38, 0x3d) || (in(op, 0x80, 0x83) && operation == 7);
  if (compares) return 0;
  if (is_basic_arithmetic(op, 0, 1) || in(op, 0x80, 0x83)) return operands.base;
  if (is_basic_arithmetic(op, 2, 3) || op == 0x63 || op == 0x69 || op == 0x6b) return operands.reg;
  if (is_basic_arithmetic(op, 4, 5)) return set_of(rax);
  if (in(op, 0x58, 0x5f) || in(op, 0xb0, 0xbf)) return operands.base;                        // pop, mov
  if (in(op, 0x86, 0x87)) return operands.reg | operands.base;                               // xchg
  if (in(op, 0x88, 0x89) || op == 0x8c || in(op, 0xc6, 0xc7)) return operands.base;          // mov
  if (in(op, 0x8a, 0x8b) || op == 0x8d) return operands.reg;                                 // mov, lea
  if (in(op, 0x90, 0x97)) return instruction.base == rax ? 0 : operands.base | set_of(rax);  // nop, xchg
  if (op == 0x99) return set_of(rdx);  // Extends the sign
  if (op == 0x98 || in(op, 0x9f, 0xa1) || op == 0xd7 || op == 0xdf) return set_of(rax);
  if (in(op, 0xa4, 0xa7) || in(op, 0xaa, 0xaf)) return set_of(rax, rcx, rsi, rdi);  // Strings
  if (in(op, 0xc0, 0xc1) || in(op, 0xd0, 0xd3)) return operands.base;               // Shifts
  if (op == 0xc9) return set_of(rsp, rbp);                                          // leave
  if (in(op, 0xe0, 0xe2)) return set_of(rcx);                                       // loop
  if (in(op, 0xf6, 0xf7) && operation >= 4) return set_of(rax, rdx);                // mul, div
  if (in(op, 0xf6, 0xf7) && operation >= 2) return operands.base;                   // not, neg
  if (in(op, 0xfe, 0xff) && operation < 2) return operands.base;                    // inc, dec
  return 0;
}

/// Instructions after 0F that have no form with VEX.
RegisterSet written_by_extended(const Instruction& instruction, Operands operands) {
  const unsigned op = instruction.opcode;
  if (op == 0x101 || in(op, 0x131, 0x133)) return set_of(rax, rcx, rdx);   // Counters, xgetbv
  if (op == 0x105) return set_of(rax, rcx, r11);                           // syscall
  if (op == 0x1a2) return set_of(rax, rbx, rcx, rdx);                      // cpuid
  if (in(op, 0x140, 0x14f) || op == 0x1af) return operands.reg;            // cmov, imul
  if (in(op, 0x1b6, 0x1b8) || in(op, 0x1bc, 0x1bf)) return operands.reg;   // Extending moves, bit counts
  if (in(op, 0x190, 0x19f) || in(op, 0x1c8, 0x1cf)) return operands.base;  // set, bswap
  if (in(op, 0x1a4, 0x1a5) || in(op, 0x1ab, 0x1ad)) return operands.base;  // Double shifts, bts
  if (op == 0x1b3 || in(op, 0x1ba, 0x1bb)) return operands.base;           // Other bit changes
  if (in(op, 0x1b0, 0x1b1) || op == 0x1c7) return operands.base | set_of(rax, rdx);  // cmpxchg, rdrand
  if (in(op, 0x1c0, 0x1c1)) return operands.reg | operands.base;                     // xadd
  return 0;
}

RegisterSet written_by_vector(const Instruction& instruction, Operands operands) {
  const unsigned op = instruction.opcode;
  const bool is_scalar = in(instruction.prefix, 0xf2, 0xf3);
  const bool converts_to_integer = is_scalar && (in(op, 0x12c, 0x12d) || in(op, 0x178, 0x179));
  const bool moves_mask = op == 0x150 || op == 0x1d7 || (op == 0x193 && instruction.has_vex);
  if (converts_to_integer || moves_mask || op == 0x1c5) return operands.reg;
  if ((op == 0x17e && !is_scalar) || in(op, 0x314, 0x317)) return operands.base;  // movd, extractions
  if (in(op, 0x360, 0x363)) return set_of(rcx);                                   // String comparisons
  if (op == 0x2f3) return set_of(instruction.vex_reg);                            // blsr
  if (op == 0x2f6 && instruction.has_vex) return operands.reg | set_of(instruction.vex_reg);  // mulx
  if (in(op, 0x2f0, 0x2f7) || op == 0x3f0) return operands.reg;  // crc32, adcx, other bit manipulation
  return 0;
}

}  // namespace

Instruction decode(std::string_view bytes) {
  InstructionBytes code(bytes);
  Instruction instruction;
  const bool changes_address = take_prefixes(code, instruction);
  const HighRegisters high = take_opcode(code, instruction);
  if (is_unexpected(instruction) || (instruction.has_vex && instruction.opcode < kMapSize)) return {};
  if (has_modrm(instruction.opcode))
    take_operands(code, high, instruction);
  else
    instruction.base = instruction.opcode % 8 + high.added_to_base();  // As in `push` and `pop`
  instruction.plain_address &= !changes_address;
  instruction.immediate = code.take_signed(immediate_bytes(instruction));
  instruction.length = code.taken();
  return instruction.length <= std::min(bytes.size(), kLongestInstruction) ? instruction : Instruction();
}

RegisterSet written_registers(const Instruction& instruction) {
  const Operands operands(instruction);
  if (instruction.opcode < kMapSize) return written_by_basic(instruction, operands);
  const RegisterSet by_vector = written_by_vector(instruction, operands);
  return instruction.has_vex ? by_vector : by_vector | written_by_extended(instruction, operands);
}

}  // namespace candor::x86
