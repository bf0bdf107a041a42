// Decodes x86-64 and arm64, whichever machine this is.
#pragma once

#include <vector>

#include "schemas/format/packed_code.h"
#include "viewer-core/symbols/instruction.h"

namespace candor {

bool can_disassemble(uint16_t machine);
/// In order, and without gaps: bytes that are no instruction become `(bad)`.
std::vector<Instruction> disassemble(const FunctionCode& code);
Effect effect_of(uint16_t machine, const Instruction& instruction);

}  // namespace candor
