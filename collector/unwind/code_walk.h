// Unwind rules from x86-64 machine code, for functions whose table is missing or wrong.
//
// To return, a function must find its return address and restore its caller's registers. So its own code says
// where they are: follow it to a `ret`, and keep each register's value in terms of those at the start.
//
//   vfmadd231pd ...          <- the sample
//   mov %rbx, %rsp           rsp = rbx
//   mov (%rsp), %rbx         rbx = [rbx]
//   add $96, %rsp            rsp = rbx + 96
//   ret                      So the return address is at rbx + 96, and the caller's rbx at rbx.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "collector/unwind/rule.h"

namespace candor {

/// Gives the code from an address on: one instruction at least, or nothing.
using CodeReader = std::function<std::string_view(uint64_t address)>;

/// Of kind `none` if no way from `pc` leads to a plausible return. For kind `complex`, it fills `complex`.
Rule rule_from_code(const CodeReader& code, uint64_t pc, bool is_return, ComplexRule& complex);

/// The address that follows the next instruction to move the stack pointer, unless a return comes first.
std::optional<uint64_t> after_next_stack_move(const CodeReader& code, uint64_t pc);

}  // namespace candor
