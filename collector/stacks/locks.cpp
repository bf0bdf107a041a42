#include "collector/stacks/locks.h"

#include <algorithm>

namespace candor {
namespace {

// The waiting of further threads stays unexplained.
constexpr size_t kMaxWaiters = 1024;
constexpr size_t kMaxMutexesPerRound = 64;

/// The start of glibc's pthread_mutex_t.
struct MutexHead {
  uint32_t lock = 0;
  uint32_t recursion_count = 0;
  uint32_t owner = 0;
};

}  // namespace

void Locks::start_waiting(const Task& task, uint64_t mutex, Nanos since) {
  if (waiters_.size() < kMaxWaiters)
    waiters_[task.id.tid] = {.pid = task.id.pid, .mutex = mutex, .blamed_until = since};
}

/// Zero if there is none.
uint32_t Locks::read_owner(uint32_t tid, uint64_t mutex) const {
  MutexHead head;
  const iovec local{&head, sizeof head};
  const iovec remote{reinterpret_cast<void*>(mutex), sizeof head};  // NOLINT(performance-no-int-to-ptr)
  const bool is_held = host_.read_memory(tid, {&local, 1}, {&remote, 1}) == sizeof head && head.lock != 0;
  return is_held ? head.owner : 0;
}

void Locks::read_owners() {
  std::vector<const Waiter*> read;  // One waiter for each mutex that has been read
  const Nanos time = host_.now();
  for (auto& entry : waiters_) {
    Waiter& waiter = entry.second;
    const auto fellow = std::ranges::find_if(
        read, [&](const Waiter* other) { return other->pid == waiter.pid && other->mutex == waiter.mutex; });
    uint32_t owner = 0;
    if (fellow != read.end()) {
      owner = (*fellow)->owner;
    } else if (read.size() < kMaxMutexesPerRound) {
      owner = read_owner(entry.first, waiter.mutex);
      read.push_back(&waiter);
    }
    if (owner != waiter.owner) waiter.owner_seen = time;
    waiter.owner = owner;
  }
}

Nanos Locks::take_blame(const Task& owner, Nanos time) {
  Nanos blame = 0;
  for (auto& [tid, waiter] : waiters_) {
    const bool holds_it = waiter.owner == owner.id.tid && waiter.pid == owner.id.pid && tid != owner.id.tid;
    // The source lags, so this stack may be from before the owner had the mutex.
    if (!holds_it || time < waiter.owner_seen || time <= waiter.blamed_until) continue;
    blame += time - waiter.blamed_until;
    waiter.blamed_until = time;
  }
  return blame;
}

void Locks::skip_to(Nanos time) {
  for (auto& [tid, waiter] : waiters_) waiter.blamed_until = std::max(waiter.blamed_until, time);
}

}  // namespace candor
