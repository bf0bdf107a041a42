// How to get from a frame to its caller at one address.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collector/unwind/stack_memory.h"

namespace candor {

/// One step of a DWARF expression.
struct Operation {
  uint8_t code = 0;
  uint64_t first = 0;
  uint64_t second = 0;
  uint64_t offset = 0;  // In the encoded expression, which is what branches refer to
};
using Expression = std::vector<Operation>;

struct Evaluated {
  uint64_t value = 0;
  bool is_address = true;  // Of the register's saved value, as opposed to being that value
};

/// Nothing if the expression is malformed, runs too long, or needs what `registers` or `memory` lack.
std::optional<Evaluated> evaluate(std::span<const Operation> expression, const Registers& registers,
                                  uint64_t cfa, StackMemory& memory);

/// Makes `expression` use `value` for the register `number`.
void bind_register(Expression& expression, uint64_t number, uint64_t value);

/// The general form, for the few frames that need it: realigned stacks, PLT stubs and signal frames.
struct ComplexRule {
  Expression cfa;
  std::array<Expression, arch::kRegisterCount> registers;  // Empty: unchanged
  bool signal_frame = false;
};

struct Rule {
  enum class Kind : uint8_t {
    none,          // No table covers the address.
    simple,        // The fields below say it all.
    complex,       // See `complex`.
    root,          // There is no caller.
    malformed,     // The table cannot be used.
    misplaced,     // The address came as a return address, but follows no call.
    stack_switch,  // The caller is on another stack, into which the frame pointer points.
  };
  static constexpr int32_t kIndirect = INT32_MIN;

  Kind kind = Kind::none;
  uint8_t cfa_register = 0;   // The canonical frame address (CFA) is the caller's stack pointer.
  int16_t return_offset = 0;  // From the CFA, like `saved`; zero where the register is unchanged
  int32_t cfa_offset = 0;
  int32_t call_distance = kIndirect;  // For a return address: from it to the target of its call
  std::array<int16_t, arch::kCalleeSaved.size()> saved{};
  const ComplexRule* complex = nullptr;
};

enum class RuleOrigin : uint8_t {
  table,
  go_table,
  code,  // Inferred: see code_walk.h.
};

}  // namespace candor
