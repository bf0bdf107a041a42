// An executable mapping, as the kernel reports it.
#pragma once

#include <cstdint>
#include <string_view>

#include "schemas/base/clock.h"

namespace candor {

inline constexpr std::string_view kVdsoPath = "[vdso]";

struct MappingEvent {
  Nanos time = 0;  // CLOCK_MONOTONIC
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  std::string_view path;
  std::string_view build_id;  // Only some sources know it.
  uint64_t generation = 0;    // Of the inode; likewise
};

}  // namespace candor
