// With `-X perf`, Python calls each function through a few instructions of generated code, which have no
// unwind table and may set no frame pointer.
#pragma once

#include "collector/host/host.h"
#include "collector/unwind/rule.h"

namespace candor {

/// The rule at `address` of a live process, if a trampoline is there.
std::optional<Rule> python_trampoline_rule(const Host& host, uint32_t pid, uint64_t address);

}  // namespace candor
