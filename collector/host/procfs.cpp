#include "collector/host/procfs.h"

#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "schemas/base/file.h"
#include "schemas/base/text.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

constexpr uint64_t kExitingFlag = 4;  // PF_EXITING

std::string read_proc(uint32_t pid, std::string_view name, size_t limit = 64 * kKiB) {
  return Fd::open(fmt::format("/proc/{}/{}", pid, name)).read_at(0, limit);
}

/// The hexadecimal numbers on either side of `separator`.
std::pair<uint64_t, uint64_t> hex_pair(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  return {to_number(text.substr(0, at), 16).value_or(0), to_number(text.substr(at + 1), 16).value_or(0)};
}

/// Of text such as `0x1f`.
uint64_t hex_number(std::string_view text) { return hex_pair(text, 'x').second; }

/// `call` is the number of a system call, and then its arguments. Zero unless it waits as for a mutex.
uint64_t awaited_mutex(const std::vector<std::string_view>& call) {
  constexpr uint32_t kLockedWithWaiters = 2;
  if (call.size() < 4 || to_number<int>(call[0]) != SYS_futex) return 0;
  const auto operation = static_cast<int>(hex_number(call[2])) & FUTEX_CMD_MASK;
  const auto expected = static_cast<uint32_t>(hex_number(call[3]));
  const bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
  const bool on_robust_mutex = (expected & FUTEX_WAITERS) != 0;
  const bool on_mutex = waits && (expected == kLockedWithWaiters || on_robust_mutex);
  return on_mutex || operation == FUTEX_LOCK_PI ? hex_number(call[1]) : 0;
}

/// Of the text of /proc/PID/status, after its first line.
std::string_view field_of(std::string_view text, std::string_view field) {
  const std::string label = fmt::format("\n{}:", field);
  const size_t found = text.find(label);
  if (found == std::string_view::npos) return {};
  const std::string_view rest = text.substr(found + label.size());
  return trim(rest.substr(0, rest.find('\n')));
}

bool is_in_signal_set(uint32_t pid, std::string_view field, int signal) {
  const uint64_t set = to_number(status_field(pid, field), 16).value_or(0);
  return (set >> (signal - 1) & 1) != 0;
}

}  // namespace

std::optional<ProcessStatus> process_status(uint32_t pid) {
  return parse_process_status(pid, read_proc(pid, "stat"));
}

std::vector<uint32_t> threads_of(uint32_t pid) {
  std::vector<uint32_t> threads;
  for (const std::string& name : list_folder(fmt::format("/proc/{}/task", pid)))
    threads.push_back(to_number<uint32_t>(name).value_or(0));
  std::ranges::sort(threads);
  return threads;
}

std::optional<ProcessStatus> parse_process_status(uint32_t pid, const std::string& text) {
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  const auto fields = split(std::string_view(text).substr(close + 1), ' ');
  if (fields.size() < 37) return std::nullopt;
  // Numbered as in proc(5).
  const auto field = [&](size_t number) { return to_number<int64_t>(fields[number - 3]).value_or(0); };
  const Nanos tick = kSecond / sysconf(_SC_CLK_TCK);
  return ProcessStatus{.pid = pid,
                       .name = text.substr(open + 1, close - open - 1),
                       .state = fields[0][0],
                       .parent = static_cast<uint32_t>(field(4)),
                       .group = static_cast<uint32_t>(field(5)),
                       .exiting = (field(9) & kExitingFlag) != 0,
                       .threads = static_cast<uint32_t>(field(20)),
                       .processor = static_cast<uint16_t>(field(39)),
                       .own_cpu = (field(14) + field(15)) * tick,
                       .system_cpu = field(15) * tick,
                       .cpu = (field(14) + field(15) + field(16) + field(17)) * tick,
                       .age = now(CLOCK_BOOTTIME) - field(22) * tick};
}

std::vector<ProcessStatus> descendants_of(uint32_t ancestor) {
  std::multimap<uint32_t, ProcessStatus> by_parent;
  for (const std::string& name : list_folder("/proc"))
    if (const auto pid = to_number<uint32_t>(name))
      if (const auto status = process_status(*pid)) by_parent.emplace(status->parent, *status);
  std::vector<ProcessStatus> found;
  for (std::vector<uint32_t> parents{ancestor}; !parents.empty();) {
    const auto [first, last] = by_parent.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      parents.push_back(child->second.pid);
      if (child->second.alive()) found.push_back(child->second);
    }
    by_parent.erase(first, last);
  }
  return found;
}

bool ignores_signal(uint32_t pid, int signal) { return is_in_signal_set(pid, "SigIgn", signal); }

bool catches_signal(uint32_t pid, int signal) { return is_in_signal_set(pid, "SigCgt", signal); }

std::string thread_name(uint32_t tid) {
  std::string name = read_proc(tid, "comm");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

std::string status_field(uint32_t pid, std::string_view field) {
  const std::string text = read_proc(pid, "status");
  return std::string(field_of(text, field));
}

std::optional<ResidentSize> resident_size(uint32_t tid) {
  const std::string text = read_proc(tid, "status", 8 * kKiB);
  const auto kibibytes = [&](std::string_view field) {
    const std::string_view value = field_of(text, field);
    return to_number(value.substr(0, value.find(' ')));
  };
  const std::optional<uint64_t> resident = kibibytes("VmRSS");
  if (!resident) return std::nullopt;
  return ResidentSize{*resident * kKiB, kibibytes("VmHWM").value_or(*resident) * kKiB};
}

std::string program_path(uint32_t tid) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/exe", tid), ignored);
}

std::string command_line(uint32_t tid) {
  std::string text = read_proc(tid, "cmdline");
  std::ranges::replace(text, '\0', ' ');
  return std::string(trim(text));
}

std::string environment_of(uint32_t pid) { return read_proc(pid, "environ", kMiB); }

std::vector<MapsLine> read_maps(uint32_t tid) {
  const std::string text = read_proc(tid, "maps", 64 * kMiB);
  std::vector<MapsLine> maps;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 5) continue;
    const auto [start, end] = hex_pair(fields[0], '-');
    const auto [major, minor] = hex_pair(fields[3], ':');
    maps.push_back({start, end, fields[1].find('x') != std::string_view::npos,
                    to_number(fields[2], 16).value_or(0), makedev(major, minor),
                    to_number(fields[4]).value_or(0),
                    fields.size() > 5 ? std::string(line.substr(fields[5].data() - line.data())) : ""});
  }
  return maps;
}

/// A line reads "36 35 98:0 / /mnt rw shared:1 - ext4 /dev/sda1 rw", with the device third.
std::set<uint64_t> local_disks_in(std::string_view mounts) {
  constexpr std::string_view kLocalTypes = "ext[234] xfs squashfs";
  std::set<uint64_t> disks;
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    const bool has_device_and_type = dash - fields.begin() > 2 && fields.end() - dash > 1;
    if (!has_device_and_type || !matches_any(kLocalTypes, dash[1])) continue;
    const auto device = split(fields[2], ':');
    if (device.size() == 2)
      disks.insert(makedev(to_number(device[0]).value_or(0), to_number(device[1]).value_or(0)));
  }
  return disks;
}

std::optional<BlockedThread> blocked_at(uint32_t pid, uint32_t tid) {
  const std::string text = read_proc(pid, fmt::format("task/{}/syscall", tid));
  const auto fields = split(trim(text), ' ');
  if (fields.size() < 3) return std::nullopt;
  const BlockedThread thread{hex_number(fields.end()[-2]), hex_number(fields.back()), awaited_mutex(fields)};
  return thread.pc != 0 ? std::optional(thread) : std::nullopt;
}

}  // namespace candor
