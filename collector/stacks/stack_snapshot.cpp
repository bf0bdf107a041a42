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
  const auto address = [](const iovec& part) { return reinterpret_cast<uintptr_t>(part.iov_base); };
  const bool touches_last =
      !ranges.empty() && address(ranges.back()) + ranges.back().iov_len == address(range);
  if (touches_last)
    ranges.back().iov_len += range.iov_len;
  else
    ranges.push_back(range);
}

}  // namespace

void StackSnapshot::take(const Host& host, uint32_t tid, const StackSnapshot* earlier) {
  host_ = &host;
  tid_ = tid;
  time_ = host.now();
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

uint32_t StackSnapshot::id_of(uint64_t number) {
  const uint32_t id = numbers_.intern({number});
  if (id >= states_.size()) states_.resize(id + 1, State::absent);
  if (id >= blocks_.size()) blocks_.resize(id + 1);
  return id;
}

void StackSnapshot::fetch() {
  for (const uint64_t number : wanted_) id_of(number);  // From here on, no block moves.
  for (size_t done = 0; done < wanted_.size();) {
    local_.clear();
    remote_.clear();
    size_t end = done;
    for (; end < wanted_.size() && std::max(local_.size(), remote_.size()) < IOV_MAX; ++end) {
      append(local_, {blocks_[id_of(wanted_[end])].bytes.data(), kBlockBytes});
      append(remote_, remote_range(wanted_[end] * kBlockBytes, kBlockBytes));
    }
    const size_t arrived = done + host_->read_memory(tid_, local_, remote_) / kBlockBytes;
    readable_ |= arrived > done;
    for (; done < arrived; ++done) states_[id_of(wanted_[done])] = State::present;
    if (done < end) {
      states_[id_of(wanted_[done])] = State::unreadable;
      return;
    }
  }
}

bool StackSnapshot::select(uint64_t number) {
  if (states_.empty() || states_.size() > kMaxBlocks) return false;
  const uint32_t id = id_of(number);
  if (states_[id] == State::absent && !frozen_) {
    // Small frames lie close together, so after a block that was used, the next few are worth reading.
    const bool follows_recent = recent_ != 0 && number - numbers_[recent_].value <= 1;
    wanted_.assign(1, number);
    for (uint64_t next = number + 1; follows_recent && next < number + kBlocksPerMiss; ++next) {
      const uint32_t next_id = id_of(next);
      if (states_[next_id] == State::absent) wanted_.push_back(next);
    }
    fetch();
  }
  if (states_[id] == State::absent || states_[id] == State::unreadable) return false;
  states_[id] = State::used;
  recent_ = id;
  return true;
}

bool StackSnapshot::read(uint64_t address, uint64_t& word) {
  if (address % sizeof word != 0) return false;
  const uint64_t number = address / kBlockBytes;
  const bool is_recent = recent_ != 0 && numbers_[recent_].value == number;
  if (!is_recent && !select(number)) return false;
  std::memcpy(&word, &blocks_[recent_].bytes[address % kBlockBytes], sizeof word);
  return true;
}

}  // namespace candor
