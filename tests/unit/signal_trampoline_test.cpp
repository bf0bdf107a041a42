// A signal trampoline is known by its code, whatever its unwind table leaves out.
#include <doctest/doctest.h>
#include <unistd.h>

#include "collector/host/live_host.h"
#include "collector/tasks/task_table.h"
#include "collector/unwind/rule_cache.h"

#ifdef __x86_64__
#define CALL_SIGRETURN "mov $15, %rax\n syscall\n"
#else
#define CALL_SIGRETURN "mov x8, #139\n svc #0\n"
#endif

asm(".pushsection .text\n .balign 4\n"
    "trampoline_without_table:\n" CALL_SIGRETURN
    "trampoline_with_empty_table:\n .cfi_startproc\n" CALL_SIGRETURN
    ".cfi_endproc\n"
    ".popsection");

extern "C" {
[[gnu::visibility("hidden")]] void trampoline_without_table();
[[gnu::visibility("hidden")]] void trampoline_with_empty_table();
}

namespace candor::testing {
namespace {

TEST_CASE("a sample in a signal trampoline has the rule of a signal frame") {
  const auto pid = static_cast<uint32_t>(getpid());
  FileThread thread;
  CodeFiles files(live_host(), thread);
  AddressSpace space(files, pid, 0);
  const std::vector<MapsLine> lines = read_maps(pid);
  for (const MappingEvent& mapping : executable_mappings(lines, {pid, pid}, now())) space.map(mapping);
  RuleCache rules(files);
  ProcessCode code(space, rules, now());

  for (const auto trampoline : {trampoline_without_table, trampoline_with_empty_table}) {
    const Rule rule = code.locate(reinterpret_cast<uintptr_t>(trampoline), false).rule;
    REQUIRE(rule.kind == Rule::Kind::complex);
    CHECK(rule.complex->signal_frame);
  }
}

}  // namespace
}  // namespace candor::testing
