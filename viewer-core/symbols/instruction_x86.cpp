// What x86-64's instructions do, from their text in AT&T syntax, where the last operand is the result.
#include <algorithm>
#include <cctype>

#include "schemas/base/text.h"
#include "viewer-core/symbols/instruction.h"

namespace candor::x86_text {
namespace {

// LLVM adds a letter for the operands' size to these. GNU's tools do only where no register says it.
constexpr std::string_view kSizedByRegister =
    "mov add sub and or xor cmp test movabs movbe lea inc dec neg not mul imul div idiv adc sbb shl shr sar "
    "rol ror rcl rcr shld shrd bt bts btr btc bsf bsr bswap xchg xadd cmpxchg popcnt lzcnt tzcnt andn bzhi "
    "shlx shrx sarx rorx mulx adcx adox pdep pext blsr blsi blsmsk bextr stos lods scas cmov?*";
constexpr std::string_view kAlways64Bits = "call jmp ret push pop leave";

constexpr std::string_view kIntegerArithmetic =
    "add* sub* adc* adox* sbb* inc* dec* neg* lea lea? mul* imul* div* idiv* and* or or? xor* not* shl* "
    "shr* sar* rol* ror* popcnt* lzcnt* tzcnt* bsf* bsr* crc32*";
// Without the `v` of AVX, and without the letters for the type. Logic is left out, since it also serves to
// clear registers and to choose between values.
constexpr std::string_view kFloatingArithmetic =
    "add sub mul div sqrt min max addsub hadd hsub dp rcp* rsqrt* round rndscale scalef getexp getmant "
    "range reduce fm* fnm* cmp* comi ucomi";
constexpr std::string_view kX87Arithmetic =
    "fadd* fsub* fmul* fdiv* fiadd* fisub* fimul* fidiv* fsqrt fsin* fcos";
constexpr std::string_view kPackedIntegerArithmetic =
    "padd* psub* pmul* pmadd* pmin* pmax* pabs* pavg* psad* phadd* phsub* psll[wdqv]* psrl[wdqv]* psra* "
    "prol* pror* pand* por* pxor* pternlog* pcmp* pdp* popcnt[bwdq] plzcnt* pclmul* aes* gf2p8*";

/// The number of a general register such as `eax`, `sil` or `r10d`, as a mask. Zero for any other.
uint32_t register_mask(std::string_view name) {
  constexpr std::string_view kFirstEight[] = {"[re]ax a[xlh]", "[re]cx c[xlh]", "[re]dx d[xlh]",
                                              "[re]bx b[xlh]", "[re]sp sp spl", "[re]bp bp bpl",
                                              "[re]si si sil", "[re]di di dil"};
  if (name.size() > 1 && name[0] == 'r' && std::isdigit(name[1]))
    return 1U << (to_number<uint8_t>(name.substr(1, name.find_first_of("dwb") - 1)).value_or(0) % 32);
  if (name.find("mm") != name.npos) return 0;
  for (size_t number = 0; number < std::size(kFirstEight); ++number)
    if (matches_any(kFirstEight[number], name)) return 1U << number;
  return 0;
}

uint32_t registers_in(std::string_view operand) {
  uint32_t mask = 0;
  for (size_t at = operand.find('%'); at != operand.npos; at = operand.find('%', at + 1)) {
    const std::string_view rest = operand.substr(at + 1);
    mask |= register_mask(rest.substr(0, rest.find_first_of(",): {}")));
  }
  return mask;
}

bool is_register(std::string_view operand) {
  return operand.starts_with('%') && operand.find(':') == operand.npos;
}

uint32_t vector_bits_of(std::string_view operands) {
  if (operands.find("%zmm") != operands.npos) return 512;
  if (operands.find("%ymm") != operands.npos) return 256;
  if (operands.find("%xmm") != operands.npos) return 128;
  return operands.find("%mm") != operands.npos ? 64 : 0;
}

/// Of an instruction that has vector registers.
Effect::Kind vector_kind(std::string_view mnemonic, const std::vector<std::string_view>& operands) {
  using Kind = Effect::Kind;
  if (mnemonic.starts_with('v')) mnemonic.remove_prefix(1);
  if (mnemonic.starts_with("cvt"))
    return matches_any("cvts* cvtts* cvtusi*", mnemonic) ? Kind::floating : Kind::packed;
  if (matches_any(kPackedIntegerArithmetic, mnemonic) && !mnemonic.ends_with("ldq")) {
    // With one register twice, these only make a constant.
    const bool is_constant =
        operands.size() > 1 && operands[0] == operands[1] && matches_any("pxor* psub* pcmpeq*", mnemonic);
    return is_constant ? Kind::other : Kind::packed;
  }
  if (!matches_any("*[ps][sdh]", mnemonic) ||
      !matches_any(kFloatingArithmetic, mnemonic.substr(0, mnemonic.size() - 2)))
    return Kind::other;
  return mnemonic[mnemonic.size() - 2] == 'p' ? Kind::packed : Kind::floating;
}

}  // namespace

void finish(Instruction& instruction) {
  std::string& mnemonic = instruction.mnemonic;
  std::erase(instruction.operands, ' ');
  if (mnemonic.size() > 2 && std::string_view("bwlq").find(mnemonic.back()) != mnemonic.npos) {
    const std::string stem = mnemonic.substr(0, mnemonic.size() - 1);
    const bool has_general_register =
        std::ranges::any_of(split_operands(instruction.operands), is_register) &&
        vector_bits_of(instruction.operands) == 0;
    if (matches_any(kAlways64Bits, stem) || (has_general_register && matches_any(kSizedByRegister, stem)))
      mnemonic = stem;
  }
  if (mnemonic == "call")
    instruction.flow = Flow::call;
  else if (mnemonic == "jmp")
    instruction.flow = Flow::jump;
  else if (matches_any("j* loop*", mnemonic))
    instruction.flow = Flow::branch;
  else if (matches_any("ret ud2 hlt int3 (bad)", mnemonic))
    instruction.flow = Flow::stop;
}

Effect effect_of(const Instruction& instruction) {
  const std::string& mnemonic = instruction.mnemonic;
  const std::vector<std::string_view> operands = split_operands(instruction.operands);
  const bool only_computes_address = mnemonic == "lea" || mnemonic.starts_with("nop");
  Effect effect;
  for (const std::string_view operand : operands)
    (is_register(operand) || only_computes_address ? effect.reads : effect.addresses) |=
        registers_in(operand);
  const bool only_reads = instruction.flow != Flow::next || matches_any("cmp test push bt", mnemonic);
  if (!only_reads && !operands.empty() && is_register(operands.back()))
    effect.writes = registers_in(operands.back());

  if (const uint32_t bits = vector_bits_of(instruction.operands)) {
    effect.kind = vector_kind(mnemonic, operands);
    if (effect.kind == Effect::Kind::packed) effect.vector_bits = bits;
  } else if (matches_any(kX87Arithmetic, mnemonic)) {
    effect.kind = Effect::Kind::floating;
  } else if (matches_any(kIntegerArithmetic, mnemonic) &&
             !(mnemonic == "xor" && operands[0] == operands.back())) {
    effect.kind = Effect::Kind::integer;
    effect.is_step = matches_any("add sub inc dec lea", mnemonic) && effect.addresses == 0;
  }
  return effect;
}

}  // namespace candor::x86_text
