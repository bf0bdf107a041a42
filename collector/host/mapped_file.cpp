#include "collector/host/mapped_file.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>

#include "collector/host/process_memory.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

constexpr rlim_t kSpareDescriptors = 64;  // Writing the result must never run out of them.
constexpr size_t kMaxDescriptorsSearched = 1024;
constexpr uint64_t kEndOf32BitMemory = uint64_t{1} << 32;

bool leaves_spare_descriptors(const Fd& file) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && file.get() + kSpareDescriptors <= limit.rlim_cur;
}

/// Then its inode number may have been reused, or it may have been rewritten in place.
bool has_changed_since_mapping(const struct stat& status, const MappingEvent& mapping) {
  const Nanos realtime = now(CLOCK_REALTIME);
  const Nanos mapped = realtime - (now() - mapping.time);
  const Nanos changed = to_nanos(status.st_ctim);
  // A change time in the future is a file server's clock running ahead.
  return changed > mapped && changed <= realtime;
}

/// Opens `path` if it is the file that was mapped. Devices are not compared: overlayfs and btrfs
/// report different ones to perf and to stat.
Fd open_if_mapped(const std::string& path, const MappingEvent& mapping) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const bool unchanged = !has_changed_since_mapping(status, mapping);
  const bool same_inode = status.st_ino == mapping.inode;
  // Some file systems show different inode numbers to perf and to stat, so the path counts too.
  const bool plausible = same_inode || (unchanged && path.ends_with(mapping.path));
  if (!plausible) return {};

  Fd file = Fd::open_regular(path);
  if (!file || !leaves_spare_descriptors(file)) return {};
  const bool certain = same_inode && unchanged;
  if (certain || memory_matches_file(mapping, file)) return file;
  return {};
}

}  // namespace

bool memory_matches_file(const MappingEvent& mapping, const Fd& file) {
  constexpr uint64_t kSpots = 16;
  constexpr uint64_t kSpotBytes = 4 * kKiB;
  if (mapping.offset >= file.size()) return false;
  const uint64_t size = std::min(mapping.size, file.size() - mapping.offset);
  for (uint64_t at = 0; at < size; at += std::max(kSpotBytes, size / kSpots)) {
    const size_t length = std::min(kSpotBytes, size - at);
    if (read_process(mapping.tid, mapping.start + at, length) != file.read_at(mapping.offset + at, length))
      return false;
  }
  return true;
}

Fd find_mapped_file(const MappingEvent& mapping) {
  if (mapping.path == kVdsoPath) return mapping.start < kEndOf32BitMemory ? Fd() : copy_vdso();

  const std::string process = fmt::format("/proc/{}/", mapping.tid);
  const std::string path(mapping.path);
  const std::string for_root_only =
      fmt::format("{}map_files/{:x}-{:x}", process, mapping.start, mapping.start + mapping.size);
  for (const std::string& candidate : {for_root_only, process + "exe", process + "root" + path, path})
    if (Fd file = open_if_mapped(candidate, mapping)) return file;

  std::vector<std::string> descriptors = list_folder(process + "fd");
  descriptors.resize(std::min(descriptors.size(), kMaxDescriptorsSearched));
  for (const std::string& descriptor : descriptors)
    if (Fd file = open_if_mapped(fmt::format("{}fd/{}", process, descriptor), mapping)) return file;
  return copy_loaded_image(mapping);
}

}  // namespace candor
