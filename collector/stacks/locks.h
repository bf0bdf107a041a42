// Finds out who keeps a thread waiting for a mutex.
//
// A blocked thread's system call gives the mutex's address, and glibc keeps the owner's thread id in the
// mutex. The owner is read again in every round. Whenever it then yields a stack, by a sample or by a wait of
// its own, that stack is blamed for the waiting since the last one:
//
//   waiter   |-------- blocked ----------------|
//   owner         sample    sample    sample        unlock
//   blame    '----a---''---b----''---c----'         the rest stays unexplained
#pragma once

#include <unordered_map>

#include "collector/host/host.h"
#include "collector/tasks/task.h"

namespace candor {

class Locks {
 public:
  explicit Locks(const Host& host) : host_(host) {}

  void start_waiting(const Task& task, uint64_t mutex, Nanos since);
  void stop_waiting(const Task& task) { waiters_.erase(task.id.tid); }
  void read_owners();
  /// The waiting up to `time` for mutexes that `owner` holds, as far as nobody has been blamed for it.
  Nanos take_blame(const Task& owner, Nanos time);
  /// Nobody is blamed for the waiting before `time`.
  void skip_to(Nanos time);

 private:
  struct Waiter {
    uint32_t pid = 0;
    uint64_t mutex = 0;
    Nanos blamed_until = 0;
    uint32_t owner = 0;
    Nanos owner_seen = 0;  // When `owner` was first found there
  };

  uint32_t read_owner(uint32_t tid, uint64_t mutex) const;

  const Host& host_;
  std::unordered_map<uint32_t, Waiter> waiters_;  // By thread id
};

}  // namespace candor
