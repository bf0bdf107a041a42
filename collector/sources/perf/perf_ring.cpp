#include "collector/sources/perf/perf_ring.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace candor {

void PerfRing::refresh() {
  // Acquire: the records before the head are complete.
  const uint64_t head = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE);
  if (std::exchange(head_, head) != head)
    least_free_bytes_ = data_.size() - std::min<uint64_t>(head_ - refreshed_tail_, data_.size());
  refreshed_tail_ = tail_;
  free_bytes_ = data_.size() - std::min<uint64_t>(head_ - tail_, data_.size());
}

std::string_view PerfRing::front() {
  if (tail_ == head_) return {};
  const size_t offset = tail_ & (data_.size() - 1);
  perf_event_header header{};
  std::memcpy(&header, &data_[offset], sizeof header);  // Records are aligned, so a header never wraps.
  front_bytes_ = header.size;
  if (front_bytes_ < sizeof header || front_bytes_ % 8 != 0 ||
      front_bytes_ > std::min(head_ - tail_, data_.size())) {
    corrupt_ = true;
    front_bytes_ = (head_ - tail_) & ~uint64_t{7};
    pop();
    head_ = tail_;
    return {};
  }
  const size_t before_end = data_.size() - offset;
  if (front_bytes_ <= before_end) return {&data_[offset], front_bytes_};
  joined_.resize(std::max(joined_.size(), front_bytes_ / 8));
  char* joined = reinterpret_cast<char*>(joined_.data());
  std::memcpy(joined, &data_[offset], before_end);
  std::memcpy(joined + before_end, data_.data(), front_bytes_ - before_end);
  return {joined, front_bytes_};
}

void PerfRing::pop() {
  tail_ += std::exchange(front_bytes_, 0);
  // Release: we have finished reading what the kernel may now overwrite.
  __atomic_store_n(&control_->data_tail, tail_, __ATOMIC_RELEASE);
}

bool PerfRing::take_corruption() { return std::exchange(corrupt_, false); }

}  // namespace candor
