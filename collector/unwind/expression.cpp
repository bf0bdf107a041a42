// Evaluates the DWARF expressions of unwind tables, as libdw decodes them. An expression is a program for a
// machine with a stack of 64-bit words, and its result is the word that it leaves on top.
#include <dwarf.h>

#include <algorithm>

#include "collector/unwind/rule.h"

namespace candor {
namespace {

constexpr int kMaxSteps = 256;
constexpr size_t kMaxStackWords = 32;
constexpr uint64_t kWordBits = 64;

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
  std::array<uint64_t, kMaxStackWords> values_{};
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
      if (right == 0) return std::nullopt;
      if (right == -1) return 0 - a;  // Dividing the lowest number by it would trap.
      return left / right;
    case DW_OP_mod: return b == 0 ? std::nullopt : std::optional(a % b);
    case DW_OP_shl: return b < kWordBits ? a << b : 0;
    case DW_OP_shr: return b < kWordBits ? a >> b : 0;
    case DW_OP_shra: return left >> std::min<uint64_t>(b, kWordBits - 1);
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
    case DW_OP_drop: stack.pop(); return;
    case DW_OP_abs: {
      const uint64_t top = stack.pop();
      const bool is_negative = static_cast<int64_t>(top) < 0;
      return stack.push(is_negative ? 0 - top : top);
    }
    default: break;
  }

  const uint64_t top = stack.pop();
  const uint64_t second = stack.pop();
  if (op.code == DW_OP_swap) {
    stack.push(top);
    stack.push(second);
  } else if (op.code == DW_OP_rot) {
    const uint64_t third = stack.pop();
    stack.push(top);
    stack.push(third);
    stack.push(second);
  } else {
    const std::optional<uint64_t> result = binary(op.code, second, top);
    stack.broken |= !result;
    stack.push(result.value_or(0));
  }
}

uint64_t low_bytes(uint64_t word, uint64_t bytes) {
  if (bytes >= sizeof word) return word;
  const uint64_t mask = (uint64_t{1} << (8 * bytes)) - 1;
  return word & mask;
}

/// The offset in the expression that a DW_OP_skip or DW_OP_bra leads to.
uint64_t branch_target(const Operation& branch) {
  constexpr uint64_t kBranchBytes = 3;
  return branch.offset + kBranchBytes + static_cast<int16_t>(branch.first);
}

}  // namespace

void bind_register(Expression& expression, uint64_t number, uint64_t value) {
  for (Operation& op : expression)
    if (op.code == DW_OP_bregx && op.first == number) op = {DW_OP_constu, value + op.second, 0, op.offset};
}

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
    } else if (op.code >= DW_OP_reg0 && op.code <= DW_OP_reg31) {
      push_register(op.code - DW_OP_reg0, 0);
      is_address = false;
    } else if (op.code == DW_OP_regx) {
      push_register(op.first, 0);
      is_address = false;
    } else if (op.code == DW_OP_call_frame_cfa) {
      stack.push(cfa);
    } else if (op.code == DW_OP_stack_value) {
      is_address = false;
    } else if (op.code == DW_OP_deref || op.code == DW_OP_deref_size) {
      uint64_t word = 0;
      const uint64_t address = stack.pop();
      if (stack.broken || !memory.read(address, word)) return std::nullopt;
      stack.push(op.code == DW_OP_deref_size ? low_bytes(word, op.first) : word);
    } else if (op.code == DW_OP_skip || op.code == DW_OP_bra) {
      const uint64_t condition = op.code == DW_OP_bra ? stack.pop() : 1;
      if (condition != 0) next = std::ranges::find(expression, branch_target(op), &Operation::offset);
    } else {
      calculate(op, stack);
    }
  }
  const uint64_t value = stack.pop();
  if (stack.broken) return std::nullopt;
  return Evaluated{value, is_address};
}

}  // namespace candor
