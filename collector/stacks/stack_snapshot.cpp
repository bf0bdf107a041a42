#include "collector/stacks/stack_snapshot.h"

#include <algorithm>
#include <climits>

namespace candor {
namespace {

constexpr size_t kMaxBlocks = 2 * 8192 + 64;  // Two for each frame of the deepest stack
constexpr uint64_t kBlocksPerMiss = 8;

iovec remote_range(uint64_t address, size_t size) {
  return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr): not our memory
}

/// Adds `range` to `ranges`, as part of the last one where they touch.
void append(std::vector<iovec>& ranges, iovec range) {
  if (!ranges.empty() && reinterpret_cast<uintptr_t>(ranges.back().iov_base) + ranges.back().iov_len ==
                             reinterpret_cast<uintptr_t>(range.iov_base))
    ranges.back().iov_len += range.iov_len;
  else
    ranges.push_back(range);
}

}  // namespace

std::string read_process(uint32_t tid, uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  const iovec local{bytes.data(), size};
  const iovec remote = remote_range(address, size);
  bytes.resize(std::max<ssize_t>(0, process_vm_readv(static_cast<pid_t>(tid), &local, 1, &remote, 1, 0)));
  return bytes;
}

void LiveMemory::look(uint32_t tid, const LiveMemory* earlier) {
  tid_ = tid;
  time_ = now();
  frozen_ = false;
  readable_ = false;
  recent_ = 0;
  numbers_.clear();
  states_.assign(1, State::absent);
  wanted_.clear();
  for (uint32_t id = 1; earlier && id < earlier->states_.size(); ++id)
    if (earlier->states_[id] == State::used) wanted_.push_back(earlier->numbers_[id].value);
  std::ranges::sort(wanted_);
  fetch();
}

uint32_t LiveMemory::id_of(uint64_t number) {
  const uint32_t id = numbers_.intern({number});
  if (id >= states_.size()) states_.resize(id + 1, State::absent);
  if (id >= blocks_.size()) blocks_.resize(id + 1);
  return id;
}

void LiveMemory::fetch() {
  for (const uint64_t number : wanted_) id_of(number);  // From here on, no block moves.
  for (size_t done = 0; done < wanted_.size();) {
    local_.clear();
    remote_.clear();
    size_t end = done;
    for (; end < wanted_.size() && std::max(local_.size(), remote_.size()) < IOV_MAX; ++end) {
      append(local_, {blocks_[id_of(wanted_[end])].bytes.data(), kBlockBytes});
      append(remote_, remote_range(wanted_[end] * kBlockBytes, kBlockBytes));
    }
    const ssize_t bytes = process_vm_readv(static_cast<pid_t>(tid_), local_.data(), local_.size(),
                                           remote_.data(), remote_.size(), 0);
    const size_t arrived = done + std::max<ssize_t>(bytes, 0) / kBlockBytes;
    readable_ |= arrived > done;
    for (; done < arrived; ++done) states_[id_of(wanted_[done])] = State::present;
    if (done < end) {
      states_[id_of(wanted_[done])] = State::unreadable;
      return;
    }
  }
}

bool LiveMemory::read(uint64_t address, uint64_t& word) {
  if (address % sizeof word != 0) return false;
  const uint64_t number = address / kBlockBytes;
  if (recent_ == 0 || numbers_[recent_].value != number) {
    if (states_.empty() || states_.size() > kMaxBlocks) return false;
    const uint32_t id = id_of(number);
    if (states_[id] == State::absent && !frozen_) {
      // Small frames lie close together, so after a block that was used, the next few are worth reading.
      const bool dense = recent_ != 0 && number - numbers_[recent_].value <= 1;
      wanted_.assign(1, number);
      for (uint64_t next = number + 1; dense && next < number + kBlocksPerMiss; ++next)
        if (const uint32_t ahead = id_of(next); states_[ahead] == State::absent) wanted_.push_back(next);
      fetch();
    }
    if (states_[id] < State::present) return false;
    states_[id] = State::used;
    recent_ = id;
  }
  std::memcpy(&word, &blocks_[recent_].bytes[address % kBlockBytes], sizeof word);
  return true;
}

}  // namespace candor
