#include "viewer-core/ingest/blame_pool.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace candor {

BlamePool::Claim BlamePool::Claim::times(double factor) const {
  return {std::llround(static_cast<double>(amount) * factor),
          std::llround(static_cast<double>(saving) * factor)};
}

Nanos BlamePool::slot_for(Nanos length, Nanos period) {
  constexpr Nanos kMostSlots = Nanos{1} << 22;
  constexpr Nanos kShortestSlot = 50 * kMicrosecond;
  return std::max({period, kShortestSlot, length / kMostSlots});
}

BlamePool::BlamePool(TimeSpan span, Nanos slot_length)
    : span_(span),
      slot_length_(slot_length),
      slots_(std::max<Nanos>(span.to - span.from, 0) / slot_length + 1) {}

/// Calls `visit` with the number of each slot that `stretch` touches, and the nanoseconds that it has there.
template <class Visit>
void BlamePool::for_each_slot(TimeSpan stretch, Visit visit) const {
  const Nanos start = std::max(stretch.from, span_.from) - span_.from;
  const Nanos end = std::min(stretch.to, span_.to) - span_.from;
  for (Nanos slot = start / slot_length_; start < end && slot * slot_length_ < end; ++slot) {
    const Nanos inside = std::min(end, (slot + 1) * slot_length_) - std::max(start, slot * slot_length_);
    visit(static_cast<size_t>(slot), static_cast<double>(inside));
  }
}

void BlamePool::add(TimeSpan stretch, State state, double threads) {
  float Slot::* field = &Slot::unsure;
  if (state == State::waiting) field = &Slot::waiting;
  if (state == State::busy) field = &Slot::busy;
  for_each_slot(stretch, [&](size_t slot, double inside) {
    slots_[slot].*field += static_cast<float>(threads * inside / static_cast<double>(slot_length_));
  });
}

void BlamePool::add(std::string_view others_bytes) {
  if (others_bytes.size() != bytes().size())
    throw DamagedIndex("two parts of an index differ in their slots");
  for (Slot& slot : slots_) {
    Slot other;
    std::memcpy(&other, others_bytes.data(), sizeof other);
    others_bytes.remove_prefix(sizeof other);
    slot = {slot.waiting + other.waiting, slot.busy + other.busy, slot.unsure + other.unsure};
  }
}

void BlamePool::settle() {
  for (Slot& slot : slots_) {
    if (slot.unsure == 0) continue;
    const float awaited = std::clamp(1 - slot.busy, 0.0F, slot.unsure);
    slot.busy += awaited;
    slot.waiting += slot.unsure - awaited;
    slot.unsure = awaited / slot.unsure;
  }
}

BlamePool::Claim BlamePool::blame(TimeSpan stretch, State state) const {
  double amount = 0;
  double saving = 0;
  for_each_slot(stretch, [&](size_t number, double inside) {
    const Slot& slot = slots_[number];
    const double busy_time = state == State::unsure ? inside * slot.unsure : inside;
    const double blame = busy_time * slot.waiting / std::max(slot.busy, 1.0F);
    amount += blame;
    saving += blame / std::max(slot.waiting + slot.busy, 1.0F);
  });
  return {std::llround(amount), std::llround(saving)};
}

BlamePool::Claim BlamePool::unexplained(TimeSpan stretch) const {
  double amount = 0;
  double saving = 0;
  for_each_slot(stretch, [&](size_t number, double inside) {
    const Slot& slot = slots_[number];
    const double waited = inside * std::max(1 - slot.busy, 0.0F);
    amount += waited;
    saving += waited / std::max(slot.waiting + slot.busy, 1.0F);
  });
  return {std::llround(amount), std::llround(saving)};
}

double BlamePool::alone_share(TimeSpan stretch) const {
  double alone = 0;
  for_each_slot(stretch, [&](size_t slot, double inside) { alone += inside * slots_[slot].unsure; });
  return alone / static_cast<double>(std::max<Nanos>(stretch.to - stretch.from, 1));
}

}  // namespace candor
