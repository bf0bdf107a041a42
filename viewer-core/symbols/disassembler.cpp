#include "viewer-core/symbols/disassembler.h"

#include <elf.h>
#include <llvm-c/Disassembler.h>

#include <algorithm>
#include <array>
#include <memory>

#include "schemas/base/error.h"
#include "schemas/base/text.h"

// From llvm-c/Target.h, which would declare them only for the targets of one particular build.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void LLVMInitializeX86TargetInfo();
void LLVMInitializeX86TargetMC();
void LLVMInitializeX86Disassembler();
void LLVMInitializeAArch64TargetInfo();
void LLVMInitializeAArch64TargetMC();
void LLVMInitializeAArch64Disassembler();
}
// NOLINTEND(readability-identifier-naming)

namespace candor {
namespace {

constexpr const char* kArm64Features =
    "+v8.7a,+crypto,+aes,+sha2,+sha3,+sm4,+fullfp16,+fp16fml,+mte,+rand,+sve,+sve2,+f32mm,+f64mm,+sme";
constexpr std::string_view kPrefixes =
    "lock rep repe repne data16 addr32 rex64 cs ds es fs gs ss notrack bnd xacquire xrelease";

/// LLVM asks for the name of each address that an instruction refers to, and so tells us the address.
const char* note_address(void* context, uint64_t address, uint64_t* kind, uint64_t, const char** name) {
  Instruction& instruction = **static_cast<Instruction**>(context);
  if (*kind == LLVMDisassembler_ReferenceType_In_Branch) instruction.target = address;
  if (*kind == LLVMDisassembler_ReferenceType_In_PCrel_Load) instruction.slot = address;
  *kind = LLVMDisassembler_ReferenceType_InOut_None;
  *name = nullptr;
  return nullptr;
}

std::unique_ptr<void, decltype(&LLVMDisasmDispose)> open_decoder(uint16_t machine, Instruction** current) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86Disassembler();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64Disassembler();
  const bool is_x86 = machine == EM_X86_64;
  void* decoder = LLVMCreateDisasmCPUFeatures(is_x86 ? "x86_64-linux-gnu" : "aarch64-linux-gnu", "",
                                              is_x86 ? "" : kArm64Features, static_cast<void*>(current), 0,
                                              nullptr, note_address);
  if (!decoder) throw Error("the disassembler cannot be started");
  LLVMSetDisasmOptions(decoder, LLVMDisassembler_Option_PrintImmHex);
  return {decoder, LLVMDisasmDispose};
}

/// `text` is prefixes, mnemonic and operands. The mnemonic stays empty where it has only prefixes.
void take_text(std::string text, Instruction& instruction) {
  std::ranges::replace_if(text, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  std::string_view rest = trim(text);
  while (!rest.empty() && instruction.mnemonic.empty()) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest = trim(rest.substr(word.size()));
    if (matches_any(kPrefixes, word))
      instruction.prefixes.append(word).append(" ");
    else
      instruction.mnemonic = word;
  }
  instruction.operands = rest;
}

}  // namespace

std::vector<std::string_view> split_operands(std::string_view operands) {
  std::vector<std::string_view> parts;
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at < operands.size(); ++at) {
    const char c = operands[at];
    depth += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
    if (c != ',' || depth > 0) continue;
    parts.push_back(trim(operands.substr(start, at - start)));
    start = at + 1;
  }
  if (start < operands.size()) parts.push_back(trim(operands.substr(start)));
  return parts;
}

bool can_disassemble(uint16_t machine) { return machine == EM_X86_64 || machine == EM_AARCH64; }

std::vector<Instruction> disassemble(const FunctionCode& code) {
  Instruction* current = nullptr;
  const auto decoder = open_decoder(code.machine, &current);
  const bool is_x86 = code.machine == EM_X86_64;
  std::vector<uint8_t> bytes(code.bytes.begin(), code.bytes.end());
  std::vector<Instruction> instructions;
  std::array<char, 256> text{};
  for (size_t at = 0; at < bytes.size();) {
    current = &instructions.emplace_back(Instruction{code.start + at});
    // LLVM takes some prefixes for instructions of their own.
    while (current->mnemonic.empty() && at < bytes.size()) {
      size_t size = LLVMDisasmInstruction(decoder.get(), &bytes[at], bytes.size() - at, code.start + at,
                                          text.data(), text.size());
      take_text(size == 0 ? "(bad)" : text.data(), *current);
      if (size == 0) size = is_x86 ? 1 : 4;
      current->size += size;
      at += size;
    }
    is_x86 ? x86_text::finish(*current) : arm64_text::finish(*current);
    if (current->flow == Flow::next || current->flow == Flow::stop)
      current->target = current->slot = std::nullopt;
  }
  return instructions;
}

Effect effect_of(uint16_t machine, const Instruction& instruction) {
  return machine == EM_X86_64 ? x86_text::effect_of(instruction) : arm64_text::effect_of(instruction);
}

}  // namespace candor
