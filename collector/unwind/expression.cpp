// Evaluates the DWARF expressions of unwind tables, as libdw decodes them.
#include <dwarf.h>

#include <algorithm>

#include "collector/unwind/rule.h"

namespace candor {
namespace {

constexpr int kMaxSteps = 256;

/// Any misuse makes it `broken`, and further results meaningless.
class Stack {
 public:
  void push(uint64_t value) {
    broken |= size_ == values_.size();
    if (!broken) values_[size_++] = value;
  }
  uint64_t peek(uint64_t depth) {
    broken |= depth >= size_;
    return broken ? 0 : values_[size_ - 1 - depth];
  }
  uint64_t pop() {
    const uint64_t value = peek(0);
    if (!broken) --size_;
    return value;
  }

  bool broken = false;

 private:
  std::array<uint64_t, 32> values_{};
  size_t size_ = 0;
};

std::optional<uint64_t> binary(uint8_t code, uint64_t a, uint64_t b) {
  const auto left = static_cast<int64_t>(a);
  const auto right = static_cast<int64_t>(b);
  switch (code) {
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_div:
      return b == 0 ? std::nullopt : std::optional<uint64_t>(right == -1 ? 0 - a : left / right);
    case DW_OP_mod: return b == 0 ? std::nullopt : std::optional(a % b);
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_shra: return left >> std::min<uint64_t>(b, 63);
    case DW_OP_eq: return left == right;
    case DW_OP_ne: return left != right;
    case DW_OP_lt: return left < right;
    case DW_OP_le: return left <= right;
    case DW_OP_gt: return left > right;
    case DW_OP_ge: return left >= right;
    default: return std::nullopt;
  }
}

/// Runs an operation that needs only the stack.
void calculate(const Operation& op, Stack& stack) {
  if (op.code >= DW_OP_lit0 && op.code <= DW_OP_lit31) return stack.push(op.code - DW_OP_lit0);
  if (op.code >= DW_OP_const1u && op.code <= DW_OP_consts) return stack.push(op.first);
  switch (op.code) {
    case DW_OP_nop: return;
    case DW_OP_dup: return stack.push(stack.peek(0));
    case DW_OP_over: return stack.push(stack.peek(1));
    case DW_OP_pick: return stack.push(stack.peek(op.first));
    case DW_OP_plus_uconst: return stack.push(stack.pop() + op.first);
    case DW_OP_neg: return stack.push(0 - stack.pop());
    case DW_OP_not: return stack.push(~stack.pop());
    default: break;
  }
  const uint64_t top = stack.pop();
  if (op.code == DW_OP_drop) return;
  if (op.code == DW_OP_abs) return stack.push(top >> 63 ? 0 - top : top);
  const uint64_t second = stack.pop();
  if (op.code == DW_OP_swap || op.code == DW_OP_rot) {
    const uint64_t third = op.code == DW_OP_rot ? stack.pop() : 0;
    stack.push(top);
    if (op.code == DW_OP_rot) stack.push(third);
    return stack.push(second);
  }
  const auto result = binary(op.code, second, top);
  stack.broken |= !result;
  stack.push(result.value_or(0));
}

}  // namespace

std::optional<Evaluated> evaluate(std::span<const Operation> expression, const Registers& registers,
                                  uint64_t cfa, StackMemory& memory) {
  Stack stack;
  bool is_address = true;
  const auto push_register = [&](uint64_t number, uint64_t offset) {
    uint64_t value = 0;
    stack.broken |= !memory.read_register(registers, number, value);
    stack.push(value + offset);
  };
  auto next = expression.begin();
  for (int steps = 0; next != expression.end(); ++steps) {
    if (stack.broken || steps == kMaxSteps) return std::nullopt;
    const Operation& op = *next++;
    if (op.code >= DW_OP_breg0 && op.code <= DW_OP_breg31) {
      push_register(op.code - DW_OP_breg0, op.first);
    } else if (op.code == DW_OP_bregx) {
      push_register(op.first, op.second);
    } else if (op.code == DW_OP_regx || (op.code >= DW_OP_reg0 && op.code <= DW_OP_reg31)) {
      push_register(op.code == DW_OP_regx ? op.first : op.code - DW_OP_reg0, 0);
      is_address = false;
    } else if (op.code == DW_OP_call_frame_cfa) {
      stack.push(cfa);
    } else if (op.code == DW_OP_stack_value) {
      is_address = false;
    } else if (op.code == DW_OP_deref || op.code == DW_OP_deref_size) {
      uint64_t word = 0;
      const uint64_t address = stack.pop();
      if (stack.broken || !memory.read(address, word)) return std::nullopt;
      stack.push(op.code == DW_OP_deref_size && op.first < 8 ? word & ((uint64_t{1} << 8 * op.first) - 1)
                                                             : word);
    } else if (op.code == DW_OP_skip || op.code == DW_OP_bra) {
      if (op.code == DW_OP_bra && stack.pop() == 0) continue;
      const uint64_t target = op.offset + 3 + static_cast<int16_t>(op.first);
      next = std::ranges::find(expression, target, &Operation::offset);
    } else {
      calculate(op, stack);
    }
  }
  const uint64_t value = stack.pop();
  return stack.broken ? std::nullopt : std::optional(Evaluated{value, is_address});
}

}  // namespace candor
