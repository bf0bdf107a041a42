#include "collector/storage/jit_map.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "collector/storage/jit_dump.h"
#include "collector/storage/symbol_text.h"
#include "schemas/base/text.h"

namespace candor {

void JitMap::add_samples(const NameSource& source, const std::vector<uint64_t>& addresses) {
  source_ = source;
  for (const JitWriter& writer : source.writers)
    if (writer.user) users_.insert(*writer.user);
  open_maps();  // Now, since a program may delete its map
  addresses_.insert(addresses.begin(), addresses.end());
}

std::vector<Symbol> JitMap::read_sampled_symbols() {
  constexpr size_t kMaxSymbols = size_t{1} << 17;
  open_maps();
  std::vector<Symbol> symbols;
  std::set<uint64_t> unnamed = addresses_;
  const auto keep_if_sampled = [&](const Symbol& function) {
    const auto next_sampled = unnamed.lower_bound(function.start);
    const bool was_sampled = next_sampled != unnamed.end() && function.contains(*next_sampled);
    if (was_sampled && symbols.size() < kMaxSymbols) symbols.push_back(function);
  };
  for (size_t i = 0; i < source_.writers.size() && !unnamed.empty(); ++i) {
    for_each_line(maps_[i], [&](std::string_view line) {
      const auto start = take_hex(line);
      const auto size = take_hex(line);
      if (start && size) keep_if_sampled({*start, *size, std::string(trim(line))});
    });
    DumpReader reader{source_.writers.front().inner_pid};
    if (i > 0) reader.forked_at = source_.writers[i - 1].started;
    for (const std::shared_ptr<const Fd>& dump : source_.writers[i].dumps)
      for_each_dumped_function(*dump, reader, keep_if_sampled);
    for (const Symbol& function : symbols)
      for (auto at = unnamed.lower_bound(function.start); at != unnamed.end() && function.contains(*at);)
        at = unnamed.erase(at);
  }
  return symbols;
}

bool JitMap::is_trusted(uint32_t owner) const {
  return owner == 0 || owner == geteuid() || users_.contains(owner);
}

void JitMap::open_maps() {
  maps_.resize(source_.writers.size());
  why_ignored_.clear();
  for (size_t i = 0; i < maps_.size(); ++i)
    if (!maps_[i]) maps_[i] = open_map(source_.writers[i]);
}

Fd JitMap::open_map(const JitWriter& writer) {
  const std::string name = fmt::format("perf-{}.map", writer.inner_pid);
  const bool in_our_namespace = writer.pid == writer.inner_pid;
  if (!source_.temporary_folder && !in_our_namespace) return {};
  const std::string path = source_.temporary_folder
                               ? fmt::format("/proc/self/fd/{}/{}", source_.temporary_folder->get(), name)
                               : "/tmp/" + name;
  const auto ignore = [&](const std::string& why) {
    why_ignored_ = fmt::format("/tmp/{} was ignored: {}", name, why);
    return Fd();
  };

  struct stat entry{};  // The link itself, if it is one
  if (lstat(path.c_str(), &entry) != 0) return {};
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

  constexpr Nanos kTimestampGrain = 20 * kMillisecond;
  const bool is_left_over = to_nanos(status.st_mtim) < writer.started_realtime - kTimestampGrain;
  return is_left_over ? Fd() : std::move(file);
}

}  // namespace candor
