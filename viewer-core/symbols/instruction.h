// One decoded instruction, of x86-64 or arm64.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace candor {

/// Where execution goes after an instruction.
enum class Flow : uint8_t {
  next,
  call,
  branch,  // To its target, or to the next
  jump,
  stop,  // A return or a trap
};

struct Instruction {
  uint64_t address = 0;
  uint32_t size = 0;
  std::string prefixes;  // Such as `lock `
  std::string mnemonic;
  std::string operands;
  Flow flow = Flow::next;
  std::optional<uint64_t> target;  // Of a direct call, branch or jump
  std::optional<uint64_t> slot;    // Where an indirect one finds its target, if that place is fixed

  std::string text() const { return prefixes + mnemonic + (operands.empty() ? "" : " ") + operands; }
};

/// The width of an SVE vector, which only the CPU knows.
inline constexpr uint32_t kScalableBits = UINT32_MAX;

/// What an instruction computes. The masks have a bit for each general register.
struct Effect {
  enum class Kind : uint8_t { other, integer, floating, packed };

  Kind kind = Kind::other;
  uint32_t vector_bits = 0;  // Where it is packed
  uint32_t writes = 0;
  uint32_t reads = 0;
  uint32_t addresses = 0;  // Those that say where in memory it reads or writes
  bool is_step = false;    // It only adds to or subtracts from the register that it writes.
};

/// The parts of `operands` between the commas that are outside brackets.
std::vector<std::string_view> split_operands(std::string_view operands);

namespace x86_text {
/// Sets the flow, and writes the text as GNU's objdump would.
void finish(Instruction& instruction);
Effect effect_of(const Instruction& instruction);
}  // namespace x86_text

namespace arm64_text {
void finish(Instruction& instruction);
Effect effect_of(const Instruction& instruction);
}  // namespace arm64_text

}  // namespace candor
