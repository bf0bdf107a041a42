#include "viewer-core/job/shared_work.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <filesystem>
#include <random>
#include <thread>

#include "schemas/base/text.h"
#include "schemas/format/layout.h"
#include "viewer-core/store/database.h"

namespace candor {
namespace {

constexpr Nanos kShortestPause = 2 * kMillisecond;
constexpr Nanos kLongestPause = kSecond;
constexpr Nanos kPausesPerWait = 30;  // A pause is this part of the time that has been waited so far.

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string unique_name(const std::string& path) {
  return fmt::format("{}.tmp-{:x}", path, std::random_device()());
}

std::string claim_name(const std::string& task, int number) {
  return fmt::format("{}.claim-{}", task, number);
}

[[noreturn]] void cannot_write(const std::string& folder) {
  throw CannotWriteIndex(fmt::format("cannot write an index in '{}': {}", folder, std::strerror(errno)));
}

/// Touches a file until it is destroyed.
std::jthread start_heartbeat(const Fd& file, Nanos interval) {
  return std::jthread([&file, interval](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!never.wait_for(lock, stop, std::chrono::nanoseconds(interval),
                           [&] { return stop.stop_requested(); }))
      futimens(file.get(), nullptr);
  });
}

}  // namespace

SharedWork::SharedWork(std::string folder, Sharing sharing)
    : folder_(std::move(folder)), sharing_(std::move(sharing)) {
  std::error_code reported_next;
  std::filesystem::create_directories(folder_, reported_next);
  handle_ = Fd::open(folder_, O_RDONLY | O_DIRECTORY);
  errno = reported_next ? reported_next.value() : errno;
  if (!handle_ && reported_next) cannot_write(folder_name(folder_));
}

bool SharedWork::is_gone() const {
  struct stat held{};
  struct stat named{};
  return fstat(handle_.get(), &held) != 0 || stat(folder_.c_str(), &named) != 0 ||
         held.st_ino != named.st_ino;
}

void SharedWork::remove() const {
  // Renaming makes it vanish at once, so that nobody takes a deleted output for one that is still to do.
  const std::string doomed = unique_name(folder_);
  std::error_code harmless;
  if (!is_gone() && rename(folder_.c_str(), doomed.c_str()) == 0)
    std::filesystem::remove_all(doomed, harmless);
}

std::set<std::string> SharedWork::list() const {
  const std::vector<std::string> names = list_folder(folder_);
  if (is_gone()) throw Error(fmt::format("'{}' was removed while it was in use", folder_));
  return {names.begin(), names.end()};
}

bool SharedWork::is_dead(const std::string& claim) {
  Fd file = Fd::open_regular(output_of(claim));
  if (!file) file = Fd::open(output_of(claim), O_PATH);  // Another user's, which still has its times
  if (!file && errno == ENOENT) return false;
  const std::string own_host = host_name();
  if (file.read_at(0, own_host.size() + 1) == own_host && !layout::is_being_written(file)) return true;
  Sighting& last = sightings_[claim];
  if (last.time == 0 || last.version != file.version()) last = {file.version(), now()};
  return now() - last.time >= sharing_.dead_after;
}

/// Returns whether it did the task.
bool SharedWork::try_task(const std::string& task, const std::set<std::string>& files, bool may_take_over,
                          const std::function<void(const std::string&)>& write) {
  int number = 0;
  while (files.contains(claim_name(task, number))) ++number;
  const std::string previous = claim_name(task, number - 1);
  // A process that has just finished lets go of its claim too.
  if (number > 0 && (!may_take_over || !is_dead(previous) || path_exists(output_of(task)))) return false;

  const std::string claim = output_of(claim_name(task, number));
  const Fd file = Fd::open(claim, O_RDWR | O_CREAT | O_EXCL);
  if (!file && errno == EEXIST) return false;
  if (!file) cannot_write(folder_);
  const std::string temporary = unique_name(output_of(task));
  try {
    // Without a lock, this process would seem dead to the others of its host. They then go by the heartbeat.
    const bool is_locked = layout::lock_for_writing(file) && layout::is_being_written(claim);
    if (!file.write_at(0, host_name() + (is_locked ? "" : " "))) cannot_write(folder_);
    if (number > 0 && sharing_.say)
      sharing_.say(fmt::format("a process on {} died while it was indexing; taking over its work",
                               trim(read_file(output_of(previous)).value_or(""))));
    const std::jthread heartbeat = start_heartbeat(file, sharing_.heartbeat);
    write(temporary);
    if (rename(temporary.c_str(), output_of(task).c_str()) != 0) cannot_write(folder_);
  } catch (const Error&) {
    unlink(temporary.c_str());
    unlink(claim.c_str());
    throw;
  }
  return true;
}

void SharedWork::finish(const std::vector<std::string>& tasks, const Work& work,
                        const std::function<void(double)>& progress) {
  const auto count = static_cast<double>(tasks.size());
  const auto first = static_cast<size_t>(sharing_.position * count);
  Nanos idle_since = now();
  Nanos next_look_at_claims = 0;
  while (true) {
    const std::set<std::string> files = list();
    auto done = std::ranges::count_if(tasks, [&](const std::string& task) { return files.contains(task); });
    if (done == std::ssize(tasks)) return;
    const bool looks_at_claims = now() >= next_look_at_claims;
    if (looks_at_claims) next_look_at_claims = now() + sharing_.heartbeat;
    bool did_any = false;
    for (size_t step = 0; step < tasks.size(); ++step) {
      const size_t task = (first + step) % tasks.size();
      const auto write = [&](const std::string& path) { work(task, path); };
      if (files.contains(tasks[task]) || !try_task(tasks[task], files, looks_at_claims, write)) continue;
      did_any = true;
      if (progress) progress(static_cast<double>(done++) / count);
    }
    if (did_any) {
      idle_since = now();
      continue;
    }
    const Nanos pause = std::clamp((now() - idle_since) / kPausesPerWait, kShortestPause, kLongestPause);
    std::this_thread::sleep_for(std::chrono::nanoseconds(pause));
  }
}

}  // namespace candor
