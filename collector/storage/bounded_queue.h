// A queue between two threads that is bounded in bytes.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace candor {

/// `Item` has `size_t memory() const`. An empty queue takes an item of any size.
template <typename Item>
class BoundedQueue {
 public:
  BoundedQueue(size_t limit_bytes, bool wait_for_room)
      : limit_bytes_(limit_bytes), wait_for_room_(wait_for_room) {}

  /// Gives `item` back if there is no room for it, and this queue does not wait for room.
  [[nodiscard]] std::optional<Item> push(Item item) {
    const size_t bytes = item.memory();
    const auto has_room = [&] { return items_.empty() || bytes_ + bytes <= limit_bytes_; };
    std::unique_lock lock(mutex_);
    if (wait_for_room_) changed_.wait(lock, has_room);
    if (!has_room()) return item;
    bytes_ += bytes;
    items_.push_back(std::move(item));
    changed_.notify_all();
    return std::nullopt;
  }

  /// Waits for the oldest item. Nothing once the queue is closed and empty.
  std::optional<Item> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    Item item = std::move(items_.front());
    items_.pop_front();
    bytes_ -= item.memory();
    changed_.notify_all();
    return item;
  }

  /// Says that no more will be pushed.
  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  const size_t limit_bytes_;
  const bool wait_for_room_;
  std::mutex mutex_;  // Guards the next three
  std::deque<Item> items_;
  size_t bytes_ = 0;
  bool closed_ = false;
  std::condition_variable changed_;
};

}  // namespace candor
