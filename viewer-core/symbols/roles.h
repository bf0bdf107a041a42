// Whether time in a function is useful work.
#pragma once

#include <cstdint>
#include <string_view>

#include "schemas/format/trace.h"

namespace candor {

/// A stack has the role of its innermost frame that is not `inherited`. So user code called by a runtime
/// is work, and a system call made by a runtime is overhead.
enum class Role : uint8_t { work, inherited, overhead, gpu_wait };

inline constexpr std::string_view kRoleNames[] = {"work", "inherited", "overhead", "gpu_wait"};

/// `module` is a file name, without its folder.
Role role_of(std::string_view module, std::string_view function);

/// The kernel, and shared libraries in the system's folders.
bool is_system(const Module& module);

}  // namespace candor
