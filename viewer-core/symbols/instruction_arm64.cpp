// What arm64's instructions do, from their text, where the first operand is the result.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "schemas/base/text.h"
#include "viewer-core/symbols/instruction.h"

namespace candor::arm64_text {
namespace {

// The same names serve for scalars, NEON and SVE.
constexpr std::string_view kArithmetic =
    "fadd* fsub* fmul* fdiv* fsqrt fml[as]* fmad* fms[ub]* fnm* fmax* fmin* fab[ds] fneg frec* frsq* frint* "
    "fcm* fcadd fcvt* [su]cvtf bfdot bfml* add add[hpsv]* sub sub[hrs]* adc* sbc* neg* abs mul mad* msb "
    "msub mneg ml[as] [su]div* and* or[rn] eo[rn]* bic* mvn not lsl* lsr* asr* ror shl clz cnt "
    "cm[eghl][eqtis] pmul* aes* sha* [su]add* [su]sub* [su]mul* [su]ml[as]* [su]madd* [su]msub* [su]max* "
    "[su]min* [su]ab[ad]* [su]dot [su]q* [su]hadd [su]rhadd [su]shr [su]sra [su]shl";

/// The general registers in an operand such as `w3` or `[x1, x2, lsl #3]`.
uint32_t registers_in(std::string_view operand) {
  uint32_t mask = 0;
  for (size_t at = 0; at + 1 < operand.size(); ++at) {
    const bool starts_word = at == 0 || !std::isalnum(operand[at - 1]);
    if (!starts_word || (operand[at] != 'x' && operand[at] != 'w')) continue;
    const std::string_view rest = operand.substr(at + 1);
    if (const auto number = to_number<uint8_t>(rest.substr(0, rest.find_first_of(",]"))))
      mask |= 1U << (*number % 32);
  }
  return mask;
}

/// Zero unless the operand is a whole vector, such as `v0.2d` or `z1.s`.
uint32_t vector_bits_of(std::string_view operand) {
  if (matches_any("z[0-9]*.[bhsd]", operand)) return kScalableBits;
  if (matches_any("v*.16b v*.8h v*.4s v*.2d", operand)) return 128;
  return matches_any("v*.8b v*.4h v*.2s", operand) ? 64 : 0;
}

/// LLVM gives `adrp` its distance in pages, with the page's address in a comment, and `adr` its distance.
void resolve_address(Instruction& instruction) {
  const std::string& operands = instruction.operands;
  const size_t digits = operands.rfind("0x");
  if (digits == operands.npos) return;
  uint64_t address = to_number(std::string_view(operands).substr(digits + 2), 16).value_or(0);
  if (instruction.mnemonic == "adr")
    address = instruction.address + (operands.find("#-") == operands.npos ? address : -address);
  instruction.operands = fmt::format("{}, {:#x}", operands.substr(0, operands.find(',')), address);
}

}  // namespace

void finish(Instruction& instruction) {
  if (matches_any("adr adrp", instruction.mnemonic) && instruction.operands.starts_with('x'))
    resolve_address(instruction);
  const std::string& mnemonic = instruction.mnemonic;
  if (matches_any("bl blr*", mnemonic))
    instruction.flow = Flow::call;
  else if (matches_any("b br bra*", mnemonic))
    instruction.flow = Flow::jump;
  else if (matches_any("b.* bc.* cbz cbnz tbz tbnz", mnemonic))
    instruction.flow = Flow::branch;
  else if (matches_any("ret* brk udf hlt (bad)", mnemonic))
    instruction.flow = Flow::stop;
}

Effect effect_of(const Instruction& instruction) {
  const std::string& mnemonic = instruction.mnemonic;
  const std::vector<std::string_view> operands = split_operands(instruction.operands);
  const bool has_result =
      instruction.flow == Flow::next && !matches_any("st* cmp cmn tst ccm* prfm", mnemonic);
  Effect effect;
  for (size_t i = 0; i < operands.size(); ++i) {
    const uint32_t registers = registers_in(operands[i]);
    if (operands[i].starts_with('['))
      effect.addresses |= registers;
    else if (has_result && (i == 0 || (i == 1 && mnemonic == "ldp")))
      effect.writes |= registers;
    else
      effect.reads |= registers;
    effect.vector_bits = std::max(effect.vector_bits, vector_bits_of(operands[i]));
  }
  if (operands.empty() || !matches_any(kArithmetic, mnemonic)) {
    effect.vector_bits = 0;
  } else if (effect.vector_bits != 0) {
    effect.kind = Effect::Kind::packed;
  } else if (matches_any("[bhsd][0-9]*", operands[0]) || mnemonic.starts_with('f')) {
    effect.kind = Effect::Kind::floating;
  } else if (effect.writes != 0) {
    effect.kind = Effect::Kind::integer;
    effect.is_step = matches_any("add adds addvl addpl sub subs", mnemonic);
  }
  return effect;
}

}  // namespace candor::arm64_text
