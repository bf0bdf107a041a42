#include "collector/session/import_host.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <cstdlib>

#include "collector/host/mapped_file.h"
#include "collector/sources/perf_data/kernel_symbols.h"
#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr size_t kMaxPathsKept = 10'000;
constexpr size_t kPathsNamed = 3;
constexpr size_t kMaxKallsymsBytes = 128 * kMiB;

/// perf keeps a copy of each sampled file there, by build id.
std::string perf_cache_folder() {
  const char* home = std::getenv("HOME");
  return std::string(home ? home : "") + "/.debug";
}

utsname this_system() {
  utsname system{};
  uname(&system);
  return system;
}

std::string build_id_of(const Fd& file) {
  const auto elf = ElfFile::open(Fd(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)), ElfFile::Access::read);
  return elf ? elf->build_id() : "";
}

/// A recording has 20 bytes at most, and older tools pad a shorter id with zeros.
bool has_build_id(const Fd& file, std::string_view recorded) {
  std::string id = build_id_of(file);
  if (id.empty()) return false;
  id.resize(perf_data::kMaxBuildIdBytes);
  std::string wanted(recorded);
  wanted.resize(perf_data::kMaxBuildIdBytes);
  return id == wanted;
}

/// A rebuilt program often gets the old one's inode number, but with a new generation.
bool is_other_generation(const Fd& file, uint64_t recorded) {
  long generation = 0;
  const bool known = recorded != 0 && ioctl(file.get(), FS_IOC_GETVERSION, &generation) == 0;
  return known && static_cast<uint32_t>(generation) != static_cast<uint32_t>(recorded);
}

void remember(std::set<std::string>& paths, std::string_view path) {
  if (paths.size() < kMaxPathsKept) paths.emplace(path);
}

Loss loss_of(Cause cause, const std::set<std::string>& paths) {
  std::vector<std::string> names;
  for (const std::string& path : paths)
    if (names.size() < kPathsNamed) names.push_back(path);
  const char* more = paths.size() > names.size() ? " and others" : "";
  return {
      .cause = cause, .amount = paths.size(), .detail = fmt::format("{}{}", fmt::join(names, ", "), more)};
}

}  // namespace

ImportHost::ImportHost(const perf_data::PerfDataSource& source, std::string sysroot)
    : source_(source), sysroot_(std::move(sysroot)), perf_cache_(perf_cache_folder()) {}

Fd ImportHost::open_mapped_file(const MappingEvent& mapping) const {
  Fd file = mapping.build_id.empty() ? open_by_path(mapping) : open_by_build_id(mapping);
  // perf lists the build ids of the files that have samples. The others are not missed.
  const bool has_no_samples = mapping.build_id.empty() && header().has_build_ids();
  if (!file && !has_no_samples) remember(missing_, mapping.path);
  return file;
}

bool ImportHost::is_mapped_file(const Fd& file, const MappingEvent& mapping) const {
  return !mapping.build_id.empty() || match_without_build_id(file, mapping) != Match::different;
}

Fd ImportHost::open_by_build_id(const MappingEvent& mapping) const {
  const bool is_vdso = mapping.path == kVdsoPath;
  if (is_vdso)
    if (Fd ours = copy_vdso(); ours && has_build_id(ours, mapping.build_id)) return ours;

  const std::string path(mapping.path);
  const std::string by_id = build_id_path(mapping.build_id);
  std::vector<std::string> candidates;
  if (!sysroot_.empty())
    candidates = {sysroot_ + path, sysroot_ + "/" + base_name(path),
                  fmt::format("{}/{}/{}", sysroot_, by_id, is_vdso ? "vdso" : "elf")};
  if (!is_vdso) candidates.push_back(path);
  candidates.push_back(fmt::format("{}/{}/{}", perf_cache_, by_id, is_vdso ? "vdso" : "elf"));
  for (const std::string& candidate : candidates)
    if (Fd file = Fd::open_regular(candidate); file && has_build_id(file, mapping.build_id)) return file;
  return {};
}

Fd ImportHost::open_by_path(const MappingEvent& mapping) const {
  if (mapping.path == kVdsoPath) {
    const bool of_64_bit_process = mapping.start > UINT32_MAX;
    return of_64_bit_process && is_running_kernel() ? copy_vdso() : Fd();
  }
  Fd file = Fd::open_regular(sysroot_ + std::string(mapping.path));
  const Match match = file ? match_without_build_id(file, mapping) : Match::different;
  if (match == Match::different) return {};
  if (match == Match::likely) {
    const bool has_no_samples = header().has_build_ids() && !build_id_of(file).empty();
    if (!has_no_samples) remember(unchecked_, mapping.path);
  }
  return file;
}

/// perf writes no build ids with -z, into a pipe, or when it is killed. Then the inode has to do.
ImportHost::Match ImportHost::match_without_build_id(const Fd& file, const MappingEvent& mapping) const {
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return Match::different;
  const Nanos recorded = source_.reader().modified().value_or(INT64_MAX);
  const bool same_inode = status.st_ino == mapping.inode;
  const bool written_since = to_nanos(status.st_mtim) > recorded;
  if (same_inode && !written_since && !is_other_generation(file, mapping.generation)) return Match::same;
  if (!sysroot_.empty()) return Match::likely;  // The user says so.

  // Some file systems show perf and stat different devices and inodes, and old recordings have neither.
  const bool inodes_comparable = same_inode || status.st_dev == mapping.device;
  const bool changed_since = to_nanos(status.st_ctim) > recorded;
  return is_this_host() && !inodes_comparable && !changed_since ? Match::likely : Match::different;
}

bool ImportHost::is_this_host() const { return header().host == this_system().nodename; }

bool ImportHost::is_running_kernel() const {
  const std::string_view id = header().build_id_of(perf_data::kKernelName);
  if (id.empty()) return is_this_host() && header().kernel_release == this_system().release;
  return read_file("/sys/kernel/notes").value_or("").find(id) != std::string::npos;
}

Fd ImportHost::kernel_symbols() const {
  const perf_data::KernelAnchor& anchor = header().kernel_anchor;
  if (anchor.address == 0) return {};
  const std::string_view id = header().build_id_of(perf_data::kKernelName);
  std::vector<std::string> candidates;
  if (is_running_kernel()) candidates.emplace_back("/proc/kallsyms");
  for (const std::string& cache : {sysroot_, perf_cache_})
    if (!id.empty() && !cache.empty())
      candidates.push_back(fmt::format("{}/{}/{}/kallsyms", cache, perf_data::kKernelName, to_hex(id)));

  for (const std::string& candidate : candidates) {
    const std::string kallsyms = read_file(candidate, kMaxKallsymsBytes).value_or("");
    const std::string relocated = perf_data::relocate_kernel_symbols(kallsyms, anchor);
    if (!relocated.empty()) return Fd::holding(relocated);
  }
  return {};
}

std::vector<Loss> ImportHost::losses() const {
  std::vector<Loss> losses;
  if (!missing_.empty()) losses.push_back(loss_of(Cause::files_not_found, missing_));
  if (!unchecked_.empty()) losses.push_back(loss_of(Cause::files_unchecked, unchecked_));
  return losses;
}

}  // namespace candor
