#include "collector/unwind/code_walk.h"

#include <dwarf.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <unordered_set>
#include <utility>

#include "collector/unwind/x86_instruction.h"

namespace candor {
namespace {

using namespace x86;

constexpr size_t kMaxInstructions = 20'000;
constexpr size_t kMaxStores = 64;
constexpr size_t kMaxLoads = 2;  // A saved stack pointer, and then a register that was saved under it
constexpr int64_t kStackSlot = 8;
constexpr int64_t kStackAlignment = 16;

constexpr std::array<uint8_t, kGeneralRegisters> kDwarfNumbers = {0, 2, 1,  3,  7,  6,  4,  5,
                                                                  8, 9, 10, 11, 12, 13, 14, 15};
constexpr std::array<Register, 6> kCalleeSaved = {rbx, rbp, r12, r13, r14, r15};  // As in Rule::saved
constexpr RegisterSet kLostInCalls = set_of(rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11);

constexpr unsigned kMovFromRegister = 0x89;
constexpr unsigned kMovToRegister = 0x8b;
constexpr unsigned kLea = 0x8d;
constexpr unsigned kPushFlags = 0x9c;
constexpr unsigned kPopFlags = 0x9d;
constexpr unsigned kLeave = 0xc9;

bool is_indirect(const Instruction& instruction, unsigned operation) {
  return instruction.opcode == 0xff && instruction.reg % 8 == operation;
}
bool pushes_register(const Instruction& instruction) { return instruction.is_in(0x50, 0x57); }
bool pops_register(const Instruction& instruction) { return instruction.is_in(0x58, 0x5f); }
bool pushes(const Instruction& instruction) {
  const unsigned op = instruction.opcode;
  return pushes_register(instruction) || op == 0x68 || op == 0x6a || op == kPushFlags ||
         is_indirect(instruction, 6);
}
bool pops(const Instruction& instruction) {
  return pops_register(instruction) || instruction.opcode == kPopFlags;
}

/// What an `add` or `sub` of a constant adds to its register.
std::optional<int64_t> added_constant(const Instruction& instruction) {
  constexpr unsigned kAdd = 0;
  constexpr unsigned kSub = 5;
  const bool has_constant = instruction.opcode == 0x81 || instruction.opcode == 0x83;
  if (!has_constant || instruction.in_memory) return std::nullopt;
  if (instruction.reg == kAdd) return instruction.immediate;
  return instruction.reg == kSub ? std::optional(-instruction.immediate) : std::nullopt;
}

enum class Flow : uint8_t { next, call, jump, branch, leaves, unknown };

Flow flow_of(const Instruction& instruction) {
  const unsigned op = instruction.opcode;
  if (instruction.length == 0) return Flow::unknown;
  if (op == 0xc3) return Flow::leaves;
  // A jump through the global offset table is a tail call. Any other may stay in the function.
  if (is_indirect(instruction, 4)) return instruction.relative_address ? Flow::leaves : Flow::unknown;
  if (op == 0xe8 || is_indirect(instruction, 2)) return Flow::call;
  if (op == 0xe9 || op == 0xeb) return Flow::jump;
  const bool is_conditional =
      instruction.is_in(0x70, 0x7f) || instruction.is_in(0xe0, 0xe3) || instruction.is_in(0x180, 0x18f);
  return is_conditional ? Flow::branch : Flow::next;
}

/// In terms of the registers and memory at the start: `origin + offsets[0]`, and for each of the `loads`, the
/// word at that address plus the next offset.
struct Value {
  uint8_t origin = 0;
  uint8_t loads = 0;
  std::array<int64_t, kMaxLoads + 1> offsets{};

  bool operator==(const Value&) const = default;
};
using Known = std::optional<Value>;

Known plus(Known value, int64_t amount) {
  if (value) value->offsets[value->loads] += amount;
  return value;
}

Expression expression_for(const Value& value) {
  Expression expression{{DW_OP_bregx, kDwarfNumbers[value.origin], static_cast<uint64_t>(value.offsets[0])}};
  for (size_t load = 1; load <= value.loads; ++load) {
    expression.push_back({DW_OP_deref});
    expression.push_back({DW_OP_plus_uconst, static_cast<uint64_t>(value.offsets[load])});
  }
  return expression;
}

/// The registers along one way through the code. Only moves and additions of constants keep them known.
class Machine {
 public:
  Machine() {
    for (uint8_t number = 0; number < kGeneralRegisters; ++number) registers_[number] = Value{number};
  }

  void run(const Instruction& instruction) {
    const unsigned op = instruction.opcode;
    const Known address =
        instruction.plain_address ? plus(registers_[instruction.base], instruction.displacement) : Known();
    const std::optional<int64_t> added = added_constant(instruction);
    if (pushes(instruction)) {
      push(pushes_register(instruction) ? registers_[instruction.base] : Known());
    } else if (pops(instruction)) {
      const Known popped = pop();
      if (pops_register(instruction)) registers_[instruction.base] = popped;
    } else if (op == kLeave) {
      registers_[rsp] = registers_[rbp];
      registers_[rbp] = pop();
    } else if (flow_of(instruction) == Flow::call) {
      follow_call();
    } else if (instruction.wide && op == kLea) {
      registers_[instruction.reg] = address;
    } else if (instruction.wide && op == kMovToRegister) {
      registers_[instruction.reg] = instruction.in_memory ? load(address) : registers_[instruction.base];
    } else if (instruction.wide && op == kMovFromRegister && instruction.in_memory) {
      store(address, registers_[instruction.reg]);
    } else if (instruction.wide && op == kMovFromRegister) {
      registers_[instruction.base] = registers_[instruction.reg];
    } else if (instruction.wide && added) {
      registers_[instruction.base] = plus(registers_[instruction.base], *added);
    } else {
      forget(written_registers(instruction));
    }
  }

  /// For code that has just been returned to.
  void follow_call() {
    forget(kLostInCalls);
    sp_at_last_call_ = registers_[rsp];
  }

  /// For a machine that has come to a return.
  Rule rule(ComplexRule& complex) const {
    if (!can_return()) return {};
    const Value cfa = *plus(registers_[rsp], kStackSlot);
    if (const std::optional<Rule> simple = simple_rule(cfa)) return *simple;

    complex = {.cfa = expression_for(cfa)};
    complex.registers[arch::kReturnAddress] = expression_for(*registers_[rsp]);
    for (const Register number : kCalleeSaved) {
      // An expression that leaves no result makes the register unknown.
      Expression& restored = complex.registers[kDwarfNumbers[number]];
      if (registers_[number]) restored = expression_for(*registers_[number]);
      restored.push_back({DW_OP_stack_value});
    }
    return {.kind = Rule::Kind::complex};
  }

 private:
  void forget(RegisterSet set) {
    for (; set != 0; set &= set - 1) registers_[std::countr_zero(set)].reset();
  }

  auto find_store(const Value& address) const {
    return std::ranges::find(stores_, address, &std::pair<Value, Known>::first);
  }

  void store(const Known& address, const Known& value) {
    if (!address) return;
    if (const auto earlier = find_store(*address); earlier != stores_.end()) stores_.erase(earlier);
    // Prologues come first, and their stores are the ones that are loaded again.
    if (stores_.size() < kMaxStores) stores_.emplace_back(*address, value);
  }

  Known load(Known address) const {
    if (!address) return std::nullopt;
    if (const auto stored = find_store(*address); stored != stores_.end()) return stored->second;
    if (address->loads == kMaxLoads) return std::nullopt;
    ++address->loads;
    return address;
  }

  void push(Known value) {
    registers_[rsp] = plus(registers_[rsp], -kStackSlot);
    store(registers_[rsp], value);
  }

  Known pop() {
    const Known value = load(registers_[rsp]);
    registers_[rsp] = plus(registers_[rsp], kStackSlot);
    return value;
  }

  bool can_return() const {
    const Known& sp = registers_[rsp];
    if (!sp || find_store(*sp) != stores_.end()) return false;
    const bool is_below_start = sp->origin == rsp && sp->loads == 0 && sp->offsets[0] < 0;
    if (is_below_start) return false;
    // Every call finds the stack aligned. A way that breaks that has run on past a call that never returns.
    if (!sp_at_last_call_) return true;
    const int64_t rise = sp->offsets[sp->loads] - sp_at_last_call_->offsets[sp->loads];
    const bool is_comparable = plus(sp_at_last_call_, rise) == sp;
    return !is_comparable || (rise + kStackSlot) % kStackAlignment == 0;
  }

  std::optional<Rule> simple_rule(const Value& cfa) const {
    if (cfa.loads != 0 || !std::in_range<int32_t>(cfa.offsets[0])) return std::nullopt;
    Rule result{.kind = Rule::Kind::simple,
                .cfa_register = kDwarfNumbers[cfa.origin],
                .return_offset = -kStackSlot,
                .cfa_offset = static_cast<int32_t>(cfa.offsets[0])};
    for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
      const Known& value = registers_[kCalleeSaved[i]];
      if (value == Value{kCalleeSaved[i]}) continue;
      const bool is_from_frame =
          value && value->origin == cfa.origin && value->loads == 1 && value->offsets[1] == 0;
      if (!is_from_frame) return std::nullopt;
      const int64_t offset = value->offsets[0] - cfa.offsets[0];
      if (offset == 0 || !std::in_range<int16_t>(offset)) return std::nullopt;
      result.saved[i] = static_cast<int16_t>(offset);
    }
    return result;
  }

  std::array<Known, kGeneralRegisters> registers_;
  std::vector<std::pair<Value, Known>> stores_;  // Address and value
  Known sp_at_last_call_;
};

/// Calls `visit(state, instruction, next address)` along the ways from `pc`, until it returns true. Each way
/// has its own copy of the state.
template <class State, class Visit>
void follow_code(const CodeReader& code, uint64_t start, State first, Visit visit) {
  // Ways that cross the fewest calls come first, since any call may be one that never returns.
  std::deque<std::pair<uint64_t, State>> ways;
  ways.emplace_back(start, std::move(first));
  std::unordered_set<uint64_t> started;
  for (size_t steps = 0; !ways.empty() && steps < kMaxInstructions;) {
    auto [pc, state] = std::move(ways.front());
    ways.pop_front();
    if (!started.insert(pc).second) continue;

    Instruction instruction;
    Flow flow = Flow::next;
    for (; flow == Flow::next && steps < kMaxInstructions; ++steps) {
      instruction = decode(code(pc));
      flow = flow_of(instruction);
      pc += instruction.length;
      if (flow != Flow::unknown && visit(state, instruction, pc)) return;
    }
    const uint64_t target = pc + instruction.immediate;
    if (flow == Flow::call) {
      ways.emplace_back(pc, std::move(state));
    } else if (flow == Flow::jump) {
      ways.emplace_front(target, std::move(state));
    } else if (flow == Flow::branch) {
      // The way out is more often the one that leads further on.
      ways.emplace_front(std::min(pc, target), state);
      ways.emplace_front(std::max(pc, target), std::move(state));
    }
  }
}

}  // namespace

Rule rule_from_code(const CodeReader& code, uint64_t pc, bool is_return, ComplexRule& complex) {
  Machine start;
  if (is_return) start.follow_call();
  Rule rule;
  follow_code(code, pc, std::move(start), [&](Machine& machine, const Instruction& instruction, uint64_t) {
    if (flow_of(instruction) == Flow::leaves)
      rule = machine.rule(complex);
    else
      machine.run(instruction);
    return rule.kind != Rule::Kind::none;
  });
  return rule;
}

std::optional<uint64_t> after_next_stack_move(const CodeReader& code, uint64_t pc) {
  struct NoState {};
  std::optional<uint64_t> found;
  follow_code(code, pc, NoState(), [&](NoState, const Instruction& instruction, uint64_t next) {
    const bool writes_sp = (written_registers(instruction) & set_of(rsp)) != 0;
    if (writes_sp || pushes(instruction) || pops(instruction)) found = next;
    return found || flow_of(instruction) == Flow::leaves;
  });
  return found;
}

}  // namespace candor
