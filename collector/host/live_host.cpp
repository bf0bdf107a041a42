#include "collector/host/live_host.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>
#include <mutex>

#include "collector/host/machine.h"
#include "collector/host/mapped_file.h"
#include "collector/host/process_memory.h"
#include "schemas/base/text.h"

namespace candor {
namespace {

/// The last of the numbers on a line of /proc/PID/status.
std::optional<uint32_t> last_number(uint32_t pid, std::string_view field) {
  const std::string numbers = status_field(pid, field);
  return to_number<uint32_t>(std::string_view(numbers).substr(numbers.rfind('\t') + 1));
}

class LiveHost final : public Host {
 public:
  Nanos now() const override { return candor::now(); }
  bool is_live() const override { return true; }
  std::optional<ProcessStatus> status(uint32_t pid) const override { return process_status(pid); }
  std::string thread_name(uint32_t tid) const override { return candor::thread_name(tid); }
  std::string program_path(uint32_t tid) const override { return candor::program_path(tid); }
  std::string command_line(uint32_t tid) const override { return candor::command_line(tid); }
  std::optional<ResidentSize> resident_size(uint32_t tid) const override {
    return candor::resident_size(tid);
  }
  std::vector<int> allowed_cpus(uint32_t tid) const override { return candor::allowed_cpus(tid); }
  std::vector<MapsLine> mappings(uint32_t tid) const override { return read_maps(tid); }

  bool is_gone(TaskId thread) const override {
    return !path_exists(fmt::format("/proc/{}/task/{}", thread.pid, thread.tid));
  }

  std::string environment(uint32_t pid) const override { return environment_of(pid); }

  ProcessIdentity identity(uint32_t pid) const override {
    // The last pid is that of the innermost namespace, and the last user the one who owns new files.
    return {last_number(pid, "NSpid").value_or(pid), last_number(pid, "Uid")};
  }

  std::string mapped_path(uint32_t tid, uint64_t start, uint64_t end) const override {
    std::error_code ignored;
    return std::filesystem::read_symlink(fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, start, end),
                                         ignored);
  }

  std::optional<BlockedThread> blocked_at(TaskId thread) const override {
    return candor::blocked_at(thread.pid, thread.tid);
  }

  size_t read_memory(uint32_t tid, std::span<const iovec> local,
                     std::span<const iovec> remote) const override {
    return read_process(tid, local, remote);
  }

  Fd open_mapped_file(const MappingEvent& mapping) const override { return find_mapped_file(mapping); }

  Fd open_temporary_folder(uint32_t pid) const override {
    return Fd::open(fmt::format("/proc/{}/root/tmp", pid), O_PATH | O_DIRECTORY);
  }

  /// While a file is open, its inode number cannot be reused. That does not hold for a copy from memory.
  bool is_mapped_file(const Fd& file, const MappingEvent& mapping) const override {
    struct stat status{};
    return fstat(file.get(), &status) == 0 && status.st_ino == mapping.inode;
  }

  bool is_local(const Fd& file) const override {
    // statfs would ask the server of a network file system.
    std::call_once(has_read_mounts_,
                   [this] { local_disks_ = local_disks_in(read_file("/proc/self/mountinfo").value_or("")); });
    struct stat status{};
    return fstat(file.get(), &status) == 0 && local_disks_.contains(status.st_dev);
  }

  bool memory_matches_file(const MappingEvent& mapping, const Fd& file) const override {
    return candor::memory_matches_file(mapping, file);
  }

 private:
  mutable std::once_flag has_read_mounts_;
  mutable std::set<uint64_t> local_disks_;
};

}  // namespace

const Host& live_host() {
  static const Host* const host = new LiveHost;
  return *host;
}

}  // namespace candor
