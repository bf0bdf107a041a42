#include "collector/host/code_files.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "collector/stacks/stack_snapshot.h"

namespace candor {
namespace {

constexpr size_t kTableBudget = 24 * kMiB;
constexpr int kSweepsBeforeClosing = 10;
constexpr size_t kFilesKeptIdle = 512;
constexpr rlim_t kSpareDescriptors = 64;  // Writing the result must never run out of them.
constexpr size_t kMaxDescriptorsSearched = 1024;
constexpr uint64_t kEndOf32BitMemory = uint64_t{1} << 32;

bool is_anonymous(const MappingEvent& mapping) {
  return mapping.inode == 0 || !mapping.path.starts_with('/') || mapping.path.starts_with("/dev/zero") ||
         mapping.path.starts_with("/anon_hugepage") || mapping.path.starts_with("/SYSV");
}

/// Opens `path` if it is the file that was mapped. Devices are not compared: overlayfs and btrfs
/// report different ones to perf and to stat.
Fd open_if_mapped(const std::string& path, const MappingEvent& mapping) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  // An inode number may have been reused, or the file rewritten in place, since the mapping was made.
  // A change time in the future is a file server's clock running ahead.
  const Nanos realtime = now(CLOCK_REALTIME);
  const Nanos changed = to_nanos(status.st_ctim);
  const bool changed_since = changed > realtime - (now() - mapping.time) && changed <= realtime;
  const bool same_inode = status.st_ino == mapping.inode;
  if (!same_inode && !path.ends_with(mapping.path)) return {};
  Fd file = Fd::open_regular(path);
  rlimit limit{};
  if (!file || getrlimit(RLIMIT_NOFILE, &limit) != 0 || file.get() + kSpareDescriptors > limit.rlim_cur)
    return {};
  if (same_inode && !changed_since) return file;
  // Some file systems show different inode numbers to perf and to stat.
  const bool plausible = same_inode || !changed_since;
  return plausible && memory_matches_file(mapping.tid, mapping.start, mapping.size, file, mapping.offset)
             ? std::move(file)
             : Fd();
}

Fd find_file(const MappingEvent& mapping) {
  const std::string process = fmt::format("/proc/{}/", mapping.tid);
  const std::string path(mapping.path);
  for (const std::string& candidate : {fmt::format("{}map_files/{:x}-{:x}", process, mapping.start,
                                                   mapping.start + mapping.size),  // Root only
                                       process + "exe", process + "root" + path, path})
    if (Fd file = open_if_mapped(candidate, mapping)) return file;
  std::vector<std::string> descriptors = list_folder(process + "fd");
  descriptors.resize(std::min(descriptors.size(), kMaxDescriptorsSearched));
  for (const std::string& descriptor : descriptors)
    if (Fd file = open_if_mapped(fmt::format("{}fd/{}", process, descriptor), mapping)) return file;
  return copy_loaded_image(mapping);
}

}  // namespace

bool memory_matches_file(uint32_t tid, uint64_t address, uint64_t size, const Fd& file, uint64_t offset) {
  constexpr uint64_t kSpots = 16;
  constexpr uint64_t kSpotBytes = 4 * kKiB;
  if (offset >= file.size()) return false;
  size = std::min(size, file.size() - offset);
  for (uint64_t at = 0; at < size; at += std::max(kSpotBytes, size / kSpots)) {
    const size_t length = std::min(kSpotBytes, size - at);
    if (read_process(tid, address + at, length) != file.read_at(offset + at, length)) return false;
  }
  return true;
}

std::shared_ptr<CodeFile> CodeFiles::open(const MappingEvent& mapping) {
  if (mapping.path == "[vdso]") {
    if (mapping.start < kEndOf32BitMemory)
      return keep(std::make_shared<CodeFile>(Module{ModuleKind::unreadable, "[vdso]"}));
    if (!vdso_) vdso_ = std::make_shared<CodeFile>("[vdso]", copy_vdso());
    return vdso_;
  }
  if (is_anonymous(mapping)) return nullptr;

  MappingEvent named = mapping;
  constexpr std::string_view kDeleted = " (deleted)";
  if (named.path.ends_with(kDeleted)) named.path.remove_suffix(kDeleted.size());
  std::string path(named.path);

  // While we hold a file open its inode number cannot be reused. That does not hold for a copy.
  Entry& entry = by_inode_[{mapping.device, mapping.inode, path}];
  entry.idle_sweeps = 0;
  if (entry.code && entry.code->file() && entry.code->file()->version() == entry.code->version()) {
    struct stat status{};
    if (fstat(entry.code->file()->get(), &status) == 0 && status.st_ino == mapping.inode) return entry.code;
  }
  if (entry.code) keep(std::move(entry.code));
  Fd file = find_file(named);
  entry.code = file ? std::make_shared<CodeFile>(std::move(path), std::move(file))
                    : std::make_shared<CodeFile>(Module{ModuleKind::unreadable, std::move(path)});
  return entry.code;
}

std::shared_ptr<CodeFile> CodeFiles::anonymous(uint32_t pid, Nanos process_start) {
  return keep(
      std::make_shared<CodeFile>(Module{ModuleKind::anonymous, "[jit]", "", hash_mix(pid, process_start)}));
}

std::shared_ptr<CodeFile> CodeFiles::keep(std::shared_ptr<CodeFile> code) {
  return others_.emplace_back(std::move(code));
}

void CodeFiles::sweep() {
  std::erase_if(others_, [](const auto& code) { return code.use_count() == 1; });
  size_t memory = 0;
  for (auto at = by_inode_.begin(); at != by_inode_.end();) {
    Entry& entry = at->second;
    const bool unmapped = entry.code.use_count() == 1;
    if (unmapped && (++entry.idle_sweeps > kSweepsBeforeClosing || by_inode_.size() > kFilesKeptIdle)) {
      at = by_inode_.erase(at);
    } else {
      memory += entry.code->memory();
      ++at;
    }
  }
  for (const auto& code : others_) memory += code->memory();
  if (memory <= kTableBudget) return;
  for (auto& [key, entry] : by_inode_) entry.code->unload_if_idle();
  for (const auto& code : others_) code->unload_if_idle();
}

}  // namespace candor
