#include "collector/record/memory_watch.h"

#include <algorithm>
#include <utility>

namespace candor {
namespace {

constexpr Nanos kInterval = 50 * kMillisecond;         // For one process
constexpr Nanos kTimePerReading = 5 * kMillisecond;    // For all; keeps them to a few thousandths of a core
constexpr Nanos kLongestWithoutStoring = 5 * kSecond;  // So that a ring that drops old chunks still has one
constexpr size_t kMostWaitingReadings = 4096;
constexpr uint64_t kLeastChangePercent = 1;

bool differs(uint64_t a, uint64_t b) {
  return (std::max(a, b) - std::min(a, b)) * 100 > std::max(a, b) * kLeastChangePercent;
}

}  // namespace

void MemoryWatch::on_sample(const Task& task) {
  Watched& watched = watched_[task.id.pid];
  if (watched.sampled_thread == 0) {
    if (waiting_.size() == kMostWaitingReadings) return;
    waiting_.push_back(task.id.pid);
  }
  watched.sampled_thread = task.id.tid;
}

void MemoryWatch::read(Nanos time) {
  Nanos allowed = std::min(time - last_round_, kInterval) / kTimePerReading;
  if (allowed <= 0) return;
  last_round_ = time;
  for (size_t count = waiting_.size(); count > 0 && allowed > 0; --count) {
    const uint32_t pid = waiting_.front();
    waiting_.pop_front();
    const auto found = watched_.find(pid);
    if (found == watched_.end() || found->second.sampled_thread == 0) continue;
    if (time - found->second.read_at < kInterval) {
      waiting_.push_back(pid);
      continue;
    }
    read_process(pid, found->second, time);
    --allowed;
  }
}

void MemoryWatch::read_process(uint32_t pid, Watched& watched, Nanos time) {
  const Task* task = tasks_.find(std::exchange(watched.sampled_thread, 0));
  if (!task) task = tasks_.find(pid);
  watched.read_at = time;
  const std::optional<ResidentSize> size = task ? host_.resident_size(task->id.tid) : std::nullopt;
  if (!size) return;
  const bool has_changed = differs(size->now, watched.stored.now) || differs(size->peak, watched.stored.peak);
  if (!has_changed && time - watched.stored_at < kLongestWithoutStoring) return;
  watched.stored = *size;
  watched.stored_at = time;
  batch_.add_memory(*task, time, *size);
}

void MemoryWatch::leave(const Task& task, Nanos time, bool has_ended) {
  const auto found = watched_.find(task.id.pid);
  if (found == watched_.end()) return;
  const Watched& watched = found->second;
  if (has_ended && watched.stored.now > 0)
    batch_.add_memory(task, std::max(time, watched.stored_at + kMicrosecond), {0, watched.stored.peak});
  watched_.erase(found);
}

}  // namespace candor
