// What /proc says about processes. Any of them can be gone by the time of the answer.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/base/clock.h"

namespace candor {

struct ProcessStatus {
  uint32_t pid = 0;
  std::string name;
  char state = '?';
  uint32_t parent = 0;
  uint32_t group = 0;
  bool exiting = false;  // Its main thread, that is
  uint32_t threads = 0;
  uint16_t processor = 0;
  Nanos own_cpu = 0;
  Nanos system_cpu = 0;  // The kernel's part of that
  Nanos cpu = 0;         // With its reaped children
  Nanos age = 0;

  bool alive() const { return !exiting || threads > 1; }
  bool stopped() const { return state == 'T' || state == 't'; }
};

std::optional<ProcessStatus> process_status(uint32_t pid);
std::optional<ProcessStatus> parse_process_status(uint32_t pid, const std::string& text);
/// Sorted.
std::vector<uint32_t> threads_of(uint32_t pid);
/// The children of `ancestor`, their children and so on, without those that have ended.
std::vector<ProcessStatus> descendants_of(uint32_t ancestor);
/// Whether the process has set `signal` to SIG_IGN, or to a handler.
bool ignores_signal(uint32_t pid, int signal);
bool catches_signal(uint32_t pid, int signal);

/// The name that a thread has now; empty if it is gone.
std::string thread_name(uint32_t tid);
/// The value of one line of /proc/PID/status, other than `Name`.
std::string status_field(uint32_t pid, std::string_view field);

/// In bytes.
struct ResidentSize {
  uint64_t now = 0;
  uint64_t peak = 0;
};
std::optional<ResidentSize> resident_size(uint32_t tid);

/// The path of the executable; empty if the process is gone.
std::string program_path(uint32_t tid);
/// The arguments, with spaces between.
std::string command_line(uint32_t tid);
/// The variables that the program was started with, each ended by a zero byte.
std::string environment_of(uint32_t pid);

/// What it takes to find and trust a process's perf-PID.map.
struct ProcessIdentity {
  uint32_t pid_in_own_namespace = 0;
  std::optional<uint32_t> owner;
};

struct MapsLine {
  uint64_t start = 0;
  uint64_t end = 0;
  bool executable = false;
  uint64_t offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  std::string path;
};
std::vector<MapsLine> read_maps(uint32_t tid);

/// The devices that hold a file system which is known to need no server, of the text of /proc/PID/mountinfo.
std::set<uint64_t> local_disks_in(std::string_view mounts);

struct BlockedThread {
  uint64_t sp = 0;
  uint64_t pc = 0;
  uint64_t mutex = 0;  // The address that it waits on, if it waits as for one of glibc's mutexes
};
/// Where a thread stands, unless it is running.
std::optional<BlockedThread> blocked_at(uint32_t pid, uint32_t tid);

}  // namespace candor
