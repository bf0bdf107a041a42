#include "collector/unwind/code_walk.h"

#include <algorithm>
#include <deque>
#include <set>

namespace candor {
namespace {

constexpr size_t kLongestInstruction = 15;
constexpr size_t kMaxInstructions = 4000;
constexpr unsigned kRsp = 4;  // As instructions number the registers
constexpr unsigned kRbp = 5;
constexpr unsigned kTwoBytes = 0x100;  // Added to an opcode that follows 0F

struct Instruction {
  size_t length = 0;  // Zero if it is not understood
  unsigned opcode = 0;
  bool wide = false;
  bool in_memory = false;  // Its `base` operand
  unsigned reg = 0;
  unsigned base = 0;
  int64_t displacement = 0;
  int64_t immediate = 0;
};

bool in(unsigned value, unsigned first, unsigned last) { return value >= first && value <= last; }

bool has_operand_byte(unsigned op) {
  if (op >= kTwoBytes)
    return !in(op, 0x105, 0x10b) && !in(op, 0x130, 0x137) && !in(op, 0x180, 0x18f) && op != 0x1a2 &&
           !in(op, 0x1c8, 0x1cf);
  return (op < 0x40 && op % 8 < 4) || op == 0x63 || op == 0x69 || op == 0x6b || in(op, 0x80, 0x8f) ||
         in(op, 0xc0, 0xc1) || in(op, 0xc6, 0xc7) || in(op, 0xd0, 0xd3) || in(op, 0xd8, 0xdf) ||
         in(op, 0xf6, 0xf7) || in(op, 0xfe, 0xff);
}

size_t immediate_bytes(const Instruction& instruction, bool half_size) {
  const unsigned op = instruction.opcode;
  const size_t full = half_size && !instruction.wide ? 2 : 4;
  const bool is_test = in(op, 0xf6, 0xf7) && instruction.reg % 8 < 2;
  if (in(op, 0xb8, 0xbf)) return instruction.wide ? 8 : full;
  if (in(op, 0xe8, 0xe9) || in(op, 0x180, 0x18f)) return 4;
  if ((op < 0x40 && op % 8 == 5) || in(op, 0x68, 0x69) || op == 0x81 || op == 0xa9 || op == 0xc7 ||
      (is_test && op == 0xf7))
    return full;
  return (op < 0x40 && op % 8 == 4) || in(op, 0x6a, 0x6b) || in(op, 0x70, 0x80) || op == 0x83 || op == 0xa8 ||
         in(op, 0xb0, 0xb7) || in(op, 0xc0, 0xc1) || op == 0xc6 || in(op, 0xe0, 0xe3) || op == 0xeb ||
         is_test || in(op, 0x170, 0x173) || op == 0x1a4 || op == 0x1ac || op == 0x1ba || op == 0x1c2 ||
         in(op, 0x1c4, 0x1c6);
}

/// The baseline instruction set, which is all that musl is compiled for.
Instruction decode(std::string code) {
  code.resize(2 * kLongestInstruction + 8);
  size_t at = 0;
  const auto byte = [&] { return static_cast<uint8_t>(code[at++]); };
  const auto number = [&](size_t bytes) {
    uint64_t value = 0;
    std::memcpy(&value, &code[std::exchange(at, at + bytes)], bytes);
    return bytes == 0 ? 0 : static_cast<int64_t>(value << (64 - 8 * bytes)) >> (64 - 8 * bytes);
  };
  bool half_size = false;
  while (std::string_view("\x66\x67\xf0\xf2\xf3\x2e\x3e\x64\x65").find(code[at]) != std::string_view::npos)
    half_size |= byte() == 0x66;
  const unsigned rex = (code[at] & 0xf0) == 0x40 ? byte() : 0;
  Instruction result{.opcode = byte(), .wide = (rex & 8) != 0};
  if (result.opcode == 0x0f) result.opcode = kTwoBytes + byte();
  const unsigned op = result.opcode;
  if (op == 0x62 || in(op, 0xc4, 0xc5) || in(op, 0xa0, 0xa3) || op == 0x138 || op == 0x13a) return {};
  result.base = op % 8 + (rex & 1) * 8;
  if (has_operand_byte(op)) {
    const unsigned operands = byte();
    const unsigned mode = operands >> 6;
    const unsigned base = (mode != 3 && operands % 8 == 4 ? byte() : operands) % 8;
    result.in_memory = mode != 3;
    result.reg = operands / 8 % 8 + (rex & 4) * 2;
    result.base = base + (rex & 1) * 8;
    result.displacement = number(mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
  }
  result.immediate = number(immediate_bytes(result, half_size));
  result.length = at;
  return result;
}

/// A place in the stack: an offset from the value that rsp or rbp had at the start.
struct Place {
  unsigned from = kRsp;
  int64_t offset = 0;
};

struct Path {
  uint64_t pc = 0;
  std::optional<Place> sp = Place{kRsp};
  std::optional<Place> bp = Place{kRbp};
  std::array<std::optional<Place>, 16> popped{};

  void move(int64_t bytes) {
    if (sp) sp->offset += bytes;
  }
  void pop(unsigned reg) {
    popped[reg] = sp;
    if (reg == kRbp) bp.reset();
    move(8);
  }

  void apply(const Instruction& instruction) {
    const unsigned op = instruction.opcode;
    const bool to_sp = instruction.wide && !instruction.in_memory && instruction.base == kRsp;
    const bool is_arithmetic = op == 0x81 || op == 0x83;
    if (in(op, 0x50, 0x57) || op == 0x68 || op == 0x6a || (op == 0xff && instruction.reg == 6)) {
      move(-8);
    } else if (in(op, 0x58, 0x5f)) {
      pop(instruction.base);
    } else if (op == 0xc9) {  // leave
      sp = bp;
      pop(kRbp);
    } else if (to_sp && is_arithmetic && (instruction.reg == 0 || instruction.reg == 5)) {
      move(instruction.reg == 0 ? instruction.immediate : -instruction.immediate);
    } else if (op == 0x8d && instruction.reg == kRsp) {  // lea
      sp = instruction.base == kRbp ? bp : instruction.base == kRsp ? sp : std::nullopt;
      move(instruction.displacement);
    } else if (op == 0x89 && !instruction.in_memory && instruction.base == kRbp) {
      bp = instruction.reg == kRsp ? sp : std::nullopt;
    } else if (to_sp && (op == 0x89 || op == 0x01 || op == 0x29 || (is_arithmetic && instruction.reg != 7))) {
      sp = op == 0x89 && instruction.reg == kRbp ? bp : std::nullopt;
    } else if (op == 0x8b && instruction.reg == kRsp) {
      sp.reset();
    }
  }

  /// For a path that has come to a `ret`.
  Rule rule(bool is_return) const {
    // Every call leaves the stack aligned. A path that breaks that has run on past a call that never returns.
    if (!sp || sp->offset < 0 || sp->offset > INT16_MAX || (is_return && (sp->offset + 8) % 16 != 0))
      return {};
    Rule result{Rule::Kind::simple,
                static_cast<uint8_t>(sp->from == kRbp ? arch::kFramePointer : arch::kStackPointer), -8,
                static_cast<int32_t>(sp->offset + 8)};
    for (size_t i = 0; i < result.saved.size(); ++i) {
      const auto& slot =
          popped[(arch::kCalleeSaved[i] == arch::kFramePointer ? kRbp : arch::kCalleeSaved[i]) % 16];
      if (slot && slot->from == sp->from)
        result.saved[i] = static_cast<int16_t>(slot->offset - result.cfa_offset);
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
