// Finds the loops of a function in its machine code, and what their arithmetic is like.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "schemas/format/packed_code.h"
#include "viewer-core/symbols/instruction.h"

namespace candor {

inline constexpr uint32_t kNoLoop = UINT32_MAX;

/// Instructions are given by their positions.
struct Loop {
  uint32_t parent = kNoLoop;
  uint32_t depth = 1;
  uint32_t test = 0;          // The branch that decides whether it goes round again
  std::vector<uint32_t> own;  // In order, without those of inner loops
};

/// Whether it has neither a return nor a jump to other code.
bool never_returns(const FunctionCode& code, std::span<const Instruction> instructions);

/// Each comes after the one around it. `dead_ends` are functions of its module that never return.
std::vector<Loop> find_loops(const FunctionCode& code, std::span<const Instruction> instructions,
                             const std::set<uint64_t>& dead_ends = {});

/// Counts of instructions, without those for loop counters and addresses, and without moves.
struct Arithmetic {
  uint32_t all = 0;
  uint32_t packed = 0;
  uint32_t vector_bits = 0;  // The commonest width among the packed ones

  double vector_share() const { return all == 0 ? 0 : static_cast<double>(packed) / all; }
};

Arithmetic arithmetic_of(const Loop& loop, uint16_t machine, std::span<const Instruction> instructions);

}  // namespace candor
