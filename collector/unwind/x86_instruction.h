// Decodes x86-64 instructions as far as following the stack needs: length, operands, and the general
// registers that each one writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace candor::x86 {

inline constexpr size_t kLongestInstruction = 15;

// Registers as instructions number them, which differs from DWARF.
enum Register : uint8_t { rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15 };
inline constexpr unsigned kGeneralRegisters = 16;

/// A bit for each register.
using RegisterSet = uint32_t;
constexpr RegisterSet set_of(auto... registers) { return ((RegisterSet{1} << registers) | ...); }

/// An instruction is: prefixes, [REX, VEX or EVEX], opcode, [ModRM, [SIB], displacement], immediate.
struct Instruction {
  size_t length = 0;    // Zero if it is not understood
  unsigned opcode = 0;  // Plus 0x100 after the escape 0F, 0x200 after 0F 38, and 0x300 after 0F 3A
  uint8_t prefix = 0;   // 0x66, 0xf2 or 0xf3, which choose among vector instructions
  bool has_rex = false;
  bool has_vex = false;  // Or EVEX
  bool wide = false;     // Its operands have 64 bits.
  unsigned reg = 0;      // Where an opcode stands for a group of operations, this picks one.
  unsigned vex_reg = 0;
  unsigned base = 0;
  bool in_memory = false;         // Its `base` operand
  bool plain_address = false;     // That operand is at `base` + `displacement`, with no index or segment.
  bool relative_address = false;  // It is at a fixed distance from the instruction.
  int64_t displacement = 0;
  int64_t immediate = 0;

  bool is_in(unsigned first, unsigned last) const { return opcode >= first && opcode <= last; }
};

/// The instruction at the start of `code`.
Instruction decode(std::string_view code);

/// Without what `push`, `pop`, `call` and `ret` do to rsp.
RegisterSet written_registers(const Instruction& instruction);

}  // namespace candor::x86
