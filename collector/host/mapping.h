// An executable mapping, as the kernel reports it.
#pragma once

#include <cstdint>
#include <string_view>

#include "schemas/base/clock.h"

namespace candor {

inline constexpr std::string_view kVdsoPath = "[vdso]";
inline constexpr std::string_view kDeletedSuffix = " (deleted)";

inline std::string_view without_deleted_suffix(std::string_view path) {
  return path.ends_with(kDeletedSuffix) ? path.substr(0, path.size() - kDeletedSuffix.size()) : path;
}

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

inline bool is_anonymous(const MappingEvent& mapping) {
  if (mapping.path == kVdsoPath) return false;
  const bool has_identity = mapping.inode != 0 || !mapping.build_id.empty();
  const bool is_shared_memory = mapping.path.starts_with("/dev/zero") ||
                                mapping.path.starts_with("/anon_hugepage") ||
                                mapping.path.starts_with("/SYSV");
  return !has_identity || !mapping.path.starts_with('/') || is_shared_memory;
}

inline bool is_shared_memory_path(std::string_view path) {
  return path.starts_with("/memfd:") || path.starts_with("/dev/shm/");
}

/// Whether its file may exist only to be mapped: a memfd, shared memory, or a file that is already deleted.
inline bool is_in_memory_file(const MappingEvent& mapping) {
  return is_shared_memory_path(mapping.path) || mapping.path.ends_with(kDeletedSuffix);
}

/// A JIT compiler maps its file `jit-PID.dump`, so that profilers learn where it is.
inline bool is_jit_dump(const MappingEvent& mapping) {
  const std::string_view name = mapping.path.substr(mapping.path.rfind('/') + 1);
  return name.starts_with("jit-") && name.ends_with(".dump");
}

}  // namespace candor
