#include "collector/unwind/go_runtime.h"

#include <algorithm>

namespace candor {
namespace {

// `mcall` and `morestack` change stacks too, but the goroutine that they leave may go on elsewhere.
constexpr std::string_view kRoots[] = {"runtime.goexit", "runtime.mstart", "runtime.mcall", "runtime.rt0_go",
                                       "runtime.morestack"};

constexpr std::string_view kStackSwitches[] = {
    "runtime.systemstack", "runtime.asmcgocall",  "runtime.cgocallback",   "runtime.nanotime1",
    "runtime.walltime",    "runtime.walltime1",   "runtime.vgetrandom1",   "time.now",
    "runtime.sigfwd",      "runtime.callCgoMmap", "runtime.callCgoMunmap", "runtime.callCgoSigaction"};

}  // namespace

Rule go_runtime_rule(std::string_view function, bool is_return) {
  constexpr std::string_view kAssemblySuffix = ".abi0";
  if (function.ends_with(kAssemblySuffix)) function.remove_suffix(kAssemblySuffix.size());
  const bool starts_thread = function == "runtime.clone" && is_return;  // Only the new thread calls on.
  if (starts_thread || std::ranges::count(kRoots, function) > 0) return {.kind = Rule::Kind::root};
  if (std::ranges::count(kStackSwitches, function) > 0) return {.kind = Rule::Kind::stack_switch};
  return {};
}

Rule with_go_frame_pointer(Rule rule) {
  constexpr int16_t kUnderReturnAddress = -16;
  const bool has_frame = rule.kind == Rule::Kind::simple && rule.cfa_offset >= -kUnderReturnAddress;
  if (arch::kHasLinkRegister || !has_frame) return rule;
  const auto position =
      std::ranges::find(arch::kCalleeSaved, arch::kFramePointer) - arch::kCalleeSaved.begin();
  rule.saved[position] = kUnderReturnAddress;
  return rule;
}

}  // namespace candor
