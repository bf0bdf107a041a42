// All that the pipeline asks of the machine. `tasks`, `stacks` and `record` reach it in no other way, so the
// same code runs live, on an imported file, and in a unit test.
#pragma once

#include <sys/uio.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collector/host/mapping.h"
#include "collector/host/procfs.h"
#include "schemas/base/file.h"
#include "schemas/elf/elf_file.h"

namespace candor {

struct TaskId {
  uint32_t pid = 0;
  uint32_t tid = 0;
};

/// Any process can be gone by the time of an answer. The answers given here say "unknown", so a host
/// overrides only what it knows.
class Host {
 public:
  virtual ~Host() = default;

  /// On the clock of the source's events.
  virtual Nanos now() const = 0;

  /// Whether the processes run on this machine, now.
  virtual bool is_live() const { return false; }

  virtual std::optional<ProcessStatus> status(uint32_t /*pid*/) const { return std::nullopt; }
  /// Only if it is known to be.
  virtual bool is_gone(TaskId /*thread*/) const { return false; }
  virtual std::string thread_name(uint32_t /*tid*/) const { return {}; }
  /// As in /proc/PID/environ.
  virtual std::string environment(uint32_t /*pid*/) const { return {}; }
  virtual std::string program_path(uint32_t /*tid*/) const { return {}; }
  virtual std::string command_line(uint32_t /*tid*/) const { return {}; }
  virtual std::optional<ResidentSize> resident_size(uint32_t /*tid*/) const { return std::nullopt; }
  virtual ProcessIdentity identity(uint32_t pid) const { return {pid}; }
  virtual std::vector<MapsLine> mappings(uint32_t /*tid*/) const { return {}; }
  /// The path of the file that is mapped at exactly these addresses, or nothing.
  virtual std::string mapped_path(uint32_t /*tid*/, uint64_t /*start*/, uint64_t /*end*/) const { return {}; }
  /// The CPUs that a thread may run on, in order.
  virtual std::vector<int> allowed_cpus(uint32_t /*tid*/) const { return {}; }
  /// Where a thread stands, unless it is running.
  virtual std::optional<BlockedThread> blocked_at(TaskId /*thread*/) const { return std::nullopt; }
  /// As process_vm_readv: returns how many bytes have arrived.
  virtual size_t read_memory(uint32_t /*tid*/, std::span<const iovec> /*local*/,
                             std::span<const iovec> /*remote*/) const {
    return 0;
  }

  // The rest may block on a file system. It is called on the file thread, while the calls above go on.

  /// The very file that was mapped, or a copy of it, also for "[vdso]". False if there is none.
  virtual Fd open_mapped_file(const MappingEvent& /*mapping*/) const { return {}; }
  /// Whether `file`, which was opened for an earlier mapping of the same path and inode, serves for this one.
  virtual bool is_mapped_file(const Fd& /*file*/, const MappingEvent& /*mapping*/) const { return true; }
  /// Whether `file` is on one of this machine's own disks. For such a file, the loop calls `is_mapped_file`
  /// itself.
  virtual bool is_local(const Fd& /*file*/) const { return false; }
  /// Whether the memory of `mapping` holds the bytes of `file` from `mapping.offset` on.
  virtual bool memory_matches_file(const MappingEvent& /*mapping*/, const Fd& /*file*/) const {
    return false;
  }
  /// The /tmp that the process sees. While it is open, it outlasts the process's container.
  virtual Fd open_temporary_folder(uint32_t /*pid*/) const { return {}; }
  /// For separate debug files.
  virtual SearchPaths search_paths() const { return {}; }
};

}  // namespace candor
