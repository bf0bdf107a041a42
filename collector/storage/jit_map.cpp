#include "collector/storage/jit_map.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "collector/storage/symbol_text.h"
#include "schemas/base/text.h"

namespace candor {

void JitMap::add_samples(const NameSource& process, const std::vector<uint64_t>& addresses) {
  if (process.user) users_.insert(*process.user);
  try_to_open();  // Now, while the process's own /tmp can be reached
  addresses_.insert(addresses.begin(), addresses.end());
}

std::vector<Symbol> JitMap::read_sampled_symbols() {
  constexpr size_t kMaxSymbols = size_t{1} << 17;
  try_to_open();
  std::vector<Symbol> symbols;
  for_each_line(file_, [&](std::string_view line) {
    const auto start = take_hex(line);
    const auto size = take_hex(line);
    if (!start || !size || symbols.size() == kMaxSymbols) return;
    const auto next_sampled = addresses_.lower_bound(*start);
    const bool was_sampled = next_sampled != addresses_.end() && *next_sampled - *start < *size;
    if (was_sampled) symbols.push_back({*start, *size, std::string(trim(line))});
  });
  return symbols;
}

bool JitMap::is_trusted(uint32_t owner) const {
  return owner == 0 || owner == geteuid() || users_.contains(owner);
}

void JitMap::try_to_open() {
  if (file_) return;
  const std::string name = fmt::format("/tmp/perf-{}.map", process_.inner_pid);
  std::string path = fmt::format("/proc/{}/root{}", process_.pid, name);
  const bool in_our_namespace = process_.pid == process_.inner_pid;
  if (in_our_namespace && !path_exists(path)) path = name;  // The process may have ended.
  const auto ignore = [&](const std::string& why) {
    why_ignored_ = fmt::format("{} was ignored: {}", name, why);
  };

  struct stat entry{};  // The link itself, if it is one
  if (lstat(path.c_str(), &entry) != 0) return;
  if (!is_trusted(entry.st_uid)) {
    const char* remark =
        users_.empty() ? "and the process ended before its user was known" : "who did not run the process";
    return ignore(fmt::format("it belongs to user {}, {}", entry.st_uid, remark));
  }

  Fd file = Fd::open_regular(path);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return ignore(std::strerror(errno));
  // Another user's link must not make us read what that user could not.
  const bool may_link = entry.st_uid == status.st_uid || entry.st_uid == geteuid();
  if (!is_trusted(status.st_uid) || !may_link)
    return ignore(fmt::format("it is a link to a file of user {}", status.st_uid));

  why_ignored_.clear();
  constexpr Nanos kTimestampGrain = 20 * kMillisecond;
  const bool is_left_over = to_nanos(status.st_mtim) < process_.started_realtime - kTimestampGrain;
  if (!is_left_over) file_ = std::move(file);
}

}  // namespace candor
