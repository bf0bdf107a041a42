#include "viewer-core/symbols/roles.h"

#include <fnmatch.h>

#include <string>

#include "schemas/base/file.h"
#include "schemas/base/text.h"

namespace candor {
namespace {

struct RoleRule {
  Role role;
  std::string_view modules;    // Patterns, separated by spaces. They work in stripped builds.
  std::string_view functions;  // For runtimes that are linked statically
};

// The first rule that matches a frame's module or function decides.
constexpr RoleRule kRules[] = {
    {Role::gpu_wait,
     "libcuda.so* libcudart* libaccdevice* libacchost* libacccuda* libgomp-plugin-* libhsa-runtime*",
     "cuda*Synchronize* cu*Synchronize* cudaMemcpy* acc_wait* GOACC_wait* __pgi_uacc_*wait* "
     "hip*Synchronize*"},
    // OpenMP: GNU, LLVM, Intel, NVIDIA
    {Role::overhead, "libgomp* libomp.so* libomp-* libiomp5* libnvomp*",
     "GOMP_* gomp_* __kmp* kmp_flag* bool?kmp_flag* void?__kmp* _mp_barrier* hxiHostBarrier* "
     "hxiExecuteHostTreeBarrier*"},
    // MPI: Open MPI, MPICH and its relatives, and their transports
    {Role::overhead,
     "libmpi.so* libmpi_* libmpich* libmpifort* libopen-pal* libopen-rte* libpmix* libpmi.so* libpmi2* "
     "mca_*.so "
     "libmca_* libucp.so* libuct* libucs.so* libfabric* libpsm* libevent_core* libevent_pthreads*",
     "MPI_* PMPI_* MPID_* MPIDI* MPIR_* opal_* ompi_*"},
    // What a runtime calls in order to wait
    {Role::inherited, "[[]kernel] [[]vdso] libc.so* libc-2* libpthread* librt[.-]* ld-linux* ld-musl*",
     "*@plt sched_yield __sched_yield syscall *futex* *clock_gettime* pthread_* ___pthread_* __lll_* "
     "*nanosleep"},
};

bool matches(std::string_view patterns, std::string_view text) {
  for (const std::string_view pattern : split(patterns, ' ')) {
    const std::string_view literal = pattern.substr(0, pattern.find_first_of("*?["));
    if (text.starts_with(literal) && fnmatch(std::string(pattern).c_str(), std::string(text).c_str(), 0) == 0)
      return true;
  }
  return false;
}

}  // namespace

Role role_of(std::string_view module, std::string_view function) {
  for (const RoleRule& rule : kRules)
    if (matches(rule.modules, module) || matches(rule.functions, function)) return rule.role;
  return Role::work;
}

bool is_system(const Module& module) {
  if (module.kind == ModuleKind::kernel || module.path == "[vdso]") return true;
  return (module.path.starts_with("/lib") || module.path.starts_with("/usr/lib")) &&
         base_name(module.path).find(".so") != std::string::npos;
}

}  // namespace candor
