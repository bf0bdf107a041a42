// The perf_event_open system call, and what its refusals mean.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>

#include "schemas/base/file.h"

namespace candor {

inline constexpr uint64_t kPerfFormatLost = 1 << 4;  // Linux 6.0; older headers lack it.

/// A software event that starts at the target's exec and is inherited by all that it creates.
perf_event_attr inherited_event(uint64_t config, bool with_kernel);

/// On failure the result is false, and errno says why.
Fd open_event(perf_event_attr attr, uint32_t pid, int cpu, int leader = -1);

/// Why opening even a plain clock event failed with `error`, and the cure.
std::string explain_denial(int error);

}  // namespace candor
