// Unwind rules for musl, which distributions build with neither tables nor frame pointers.
//
// The rule comes from following the machine code to a `ret`, and adding up what happens to the stack
// pointer. That is sound for compiled C, so it is not tried on other code, whose cure is a compiler flag.
#pragma once

#include "collector/unwind/rule.h"
#include "schemas/elf/elf_file.h"

namespace candor {

/// Whether `file` is x86-64 and starts up as musl does. On arm64, musl keeps its frame records.
bool is_musl(const ElfFile& file);

/// Of kind `none` if no way from `pc` leads to a plausible return.
Rule rule_from_code(const ElfFile& file, uint64_t pc, bool is_return);

}  // namespace candor
