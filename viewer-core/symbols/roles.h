// Whether time in a function is useful work, and if not, which runtime it belongs to.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/format/trace.h"

namespace candor {

/// A stack has the role of its innermost frame that is not `inherited`. So user code called by a runtime
/// is work, and a system call made by a runtime is overhead.
enum class Role : uint8_t { work, inherited, overhead, gpu_wait };

inline constexpr std::string_view kRoleNames[] = {"work", "inherited", "overhead", "gpu_wait"};

enum class Runtime : uint8_t {
  none,
  gnu_openmp,
  openmp,  // LLVM's, Intel's and NVIDIA's
  tbb,
  mpi,
  openblas,
  user,  // Named by --spin
  lock,  // Takes a mutex or a read-write lock
};

inline constexpr std::string_view kRuntimeNames[] = {"",    "gnu_openmp", "openmp", "tbb",
                                                     "mpi", "openblas",   "user",   "lock"};

/// Whether it runs the program's functions on worker threads of its own.
inline bool has_workers(Runtime runtime) {
  return runtime == Runtime::gnu_openmp || runtime == Runtime::openmp || runtime == Runtime::tbb;
}

struct CodeTraits {
  Role role = Role::work;
  Runtime runtime = Runtime::none;
  bool is_mpi_call = false;
};

/// Whether a name or pattern from --spin means this function.
bool is_spin_function(const std::string& function, const std::string& pattern);
/// `module` is a file name, without its folder. `spin_patterns` are the user's, for function names.
CodeTraits classify(std::string_view module, const std::string& function,
                    const std::vector<std::string>& spin_patterns = {});
/// The function that code was compiled into decides its role, unless this holds for one that is inlined
/// there.
inline bool decides_role(const CodeTraits& inlined) { return inlined.runtime == Runtime::user; }
bool is_openblas(std::string_view module);
/// Whether the module holds the Python interpreter and nothing else.
bool is_python_itself(std::string_view module);
/// `MPI_Allreduce` for any of its C, Fortran and profiling names. Empty for a function that is no MPI call.
std::string mpi_call_name(std::string_view function);

/// What a stack is doing as a whole. Its nodes are given by their ids.
struct StackTraits {
  Role role = Role::work;           // Never `inherited`
  Runtime runtime = Runtime::none;  // Of its innermost frames
  uint32_t runtime_entry = 0;       // The outermost of those frames; zero if the stack is work
  uint32_t mpi_call = 0;            // The outermost one, whatever it calls

  /// Of the stack `node`, which is this one with a call of `code`.
  StackTraits calling(const CodeTraits& code, uint32_t node) const;
  bool is_useful() const { return role == Role::work; }
  bool is_in_mpi() const { return mpi_call != 0 || runtime == Runtime::mpi; }
  bool waits_for_threads() const {
    return !is_useful() && (has_workers(runtime) || runtime == Runtime::user);
  }
};

/// Where a distribution puts its programs and libraries.
bool is_in_system_folder(std::string_view path);
/// The kernel, and shared libraries in the system's folders.
bool is_system(const Module& module);
/// Whether the function is of a language's own library, so that its caller is what a user would change.
bool is_language_library(std::string_view module, std::string_view function);

}  // namespace candor
