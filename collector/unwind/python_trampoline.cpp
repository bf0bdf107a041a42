#include "collector/unwind/python_trampoline.h"

#include <algorithm>

#include "collector/host/live_memory.h"

namespace candor {
namespace {

constexpr int16_t kWordBytes = sizeof(uint64_t);

/// Each moves the stack pointer by one word with its first instruction, and back before its last byte.
struct Trampoline {
  std::string_view code;
  size_t first_instruction_bytes;
  bool saves_frame_pointer;
};

constexpr Trampoline kTrampolines[] = {
    {"\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3", 4,
     false},                                        // sub $8, %rsp; call *%rcx; add $8, %rsp; ret
    {"\x55\x48\x89\xe5\xff\xd1\x5d\xc3", 1, true},  // push %rbp; mov %rsp, %rbp; call *%rcx; pop %rbp; ret
};
constexpr size_t kLongestTrampoline = 15;  // With an `endbr64` before it
constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa";

Rule rule_inside(const Trampoline& trampoline, bool has_frame) {
  Rule rule{.kind = Rule::Kind::simple,
            .cfa_register = arch::kStackPointer,
            .return_offset = -kWordBytes,
            .cfa_offset = has_frame ? 2 * kWordBytes : kWordBytes};
  const size_t frame_pointer =
      std::ranges::find(arch::kCalleeSaved, arch::kFramePointer) - arch::kCalleeSaved.begin();
  if (has_frame && trampoline.saves_frame_pointer) rule.saved[frame_pointer] = -2 * kWordBytes;
  return rule;
}

}  // namespace

std::optional<Rule> python_trampoline_rule(const Host& host, uint32_t pid, uint64_t address) {
  if (arch::kHasLinkRegister) return std::nullopt;  // There, they keep the chain of frame pointers.
  const size_t here = std::min<size_t>(kLongestTrampoline, address % LiveMemory::kPageBytes);
  const std::string code = LiveMemory(host, pid).read_up_to(address - here, here + kLongestTrampoline);
  for (const Trampoline& trampoline : kTrampolines) {
    const bool is_at_prefix = code.rfind(kEndbr64, here) == here;
    if (is_at_prefix && code.find(trampoline.code, here) == here + kEndbr64.size())
      return rule_inside(trampoline, false);
    const size_t start = code.rfind(trampoline.code, here);
    if (start == std::string::npos) continue;
    const size_t last_byte = start + trampoline.code.size() - 1;
    if (here > last_byte) continue;
    return rule_inside(trampoline, here >= start + trampoline.first_instruction_bytes && here < last_byte);
  }
  return std::nullopt;
}

}  // namespace candor
