// Loops in machine code that is written by hand, in shapes that the tests' compilers may not make.
#include "viewer-core/query/loops.h"

#include <elf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/hex.hpp>
#include <random>
#include <set>

#include "tests/support/scratch.h"
#include "viewer-core/symbols/disassembler.h"

namespace candor::testing {
namespace {

FunctionCode code_of(uint16_t machine, std::string hex) {
  std::erase(hex, ' ');
  return {.machine = machine, .start = 0x5000, .bytes = boost::algorithm::unhex(hex)};
}

/// Each loop's depth, and the positions of its own instructions.
std::string loops_in(const FunctionCode& code) {
  std::string text;
  for (const Loop& loop : find_loops(code, disassemble(code)))
    text += fmt::format("{}:[{}]", loop.depth, fmt::join(loop.own, " "));
  return text;
}

TEST_CASE("a jump backwards is a loop only if it can be reached again") {
  // 0 dec; 1 dec; 2 jne 1; 3 jne 0; 4 ret
  CHECK(loops_in(code_of(EM_X86_64, "ffc8 ffc9 75fc 75f8 c3")) == "1:[0 3]2:[1 2]");
  // 0 je 3; 1 dec; 2 ret; 3 dec; 4 jmp 1
  CHECK(loops_in(code_of(EM_X86_64, "7403 ffc8 c3 ffc9 ebf9")).empty());
}

TEST_CASE("a loop with two entries is one loop") {
  // 0 je 2; 1 dec; 2 dec; 3 jne 1; 4 ret
  CHECK(loops_in(code_of(EM_X86_64, "7402 ffc8 ffc9 75fa c3")) == "1:[1 2 3]");
}

TEST_CASE("a loop goes on through a jump table, but not through a call that never returns") {
  // 0 dec; 1 jmp *%rax; 2 jmp 0; 3 ret
  CHECK(loops_in(code_of(EM_X86_64, "ffc8 ffe0 ebfa c3")) == "1:[0 1 2]");
  // 0 dec; 1 call; 2 jmp 0
  FunctionCode code = code_of(EM_X86_64, "ffc8 e8f90f0000 ebf7");
  CHECK(loops_in(code) == "1:[0 1 2]");
  code.targets[0x6000] = "abort@plt";
  CHECK(loops_in(code).empty());
}

TEST_CASE("arm64's relative addresses are shown as the addresses that they mean") {
  const std::vector<Instruction> instructions =
      disassemble(code_of(EM_AARCH64, "1f2003d5 200000b0 41000010"));
  CHECK(instructions.at(1).text() == "adrp x0, 0xa000");
  CHECK(instructions.at(2).text() == "adr x1, 0x5010");
}

TEST_CASE("any bytes are decoded without a gap, and an instruction is in one loop at most") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    FunctionCode code{.machine = static_cast<uint16_t>(round % 2 == 0 ? EM_X86_64 : EM_AARCH64)};
    for (size_t size = 4 * (1 + random() % 100); size > 0; --size) code.bytes += static_cast<char>(random());
    const std::vector<Instruction> instructions = disassemble(code);
    uint64_t next = 0;
    for (const Instruction& instruction : instructions) {
      REQUIRE(instruction.address == next);
      next += instruction.size;
      effect_of(code.machine, instruction);
    }
    REQUIRE(next == code.bytes.size());
    std::set<uint32_t> in_loops;
    for (const Loop& loop : find_loops(code, instructions))
      for (const uint32_t at : loop.own) REQUIRE(in_loops.insert(at).second);
  }
}

TEST_CASE("a function without a way out never returns, and a call of it closes no loop") {
  const auto is_dead_end = [](const std::string& hex) {
    const FunctionCode code = code_of(EM_X86_64, hex);
    return never_returns(code, disassemble(code));
  };
  CHECK(is_dead_end("ffc8 75fc e8f70f0000"));  // dec; jne; call
  CHECK(!is_dead_end("7401 c3 e8f80f0000"));   // je; ret; call
  CHECK(!is_dead_end("e9fb0f0000"));           // A tail call
  const FunctionCode caller = code_of(EM_X86_64, "ffc8 e8f90f0000 ebf7");
  CHECK(find_loops(caller, disassemble(caller), {0x6000}).empty());
}

}  // namespace
}  // namespace candor::testing
