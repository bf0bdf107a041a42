#include "collector/record/regions.h"

#include <bit>

namespace candor {

constexpr size_t kDeepestRegion = 256;

void Regions::on_event(const Task& task, const MarkerEvent& event) {
  using Kind = MarkerEvent::Kind;
  if (event.kind == Kind::begin) return begin(task, event);
  if (event.kind == Kind::end) return end(task, event.time);
  if (event.kind == Kind::gap) return cut(task, event);
  if (!recording_) return;
  Sample marker{.time = event.time, .kind = SampleKind::mark, .value = 1};
  if (event.kind == Kind::counter) {
    marker.kind = SampleKind::value;
    marker.value = std::bit_cast<uint64_t>(event.value);
  }
  batch_.add_marker(task, marker, batch_.marker_name(0, event.name));
}

void Regions::begin(const Task& task, const MarkerEvent& event) {
  ThreadRegions& regions = threads_[task];
  regions.lane = event.lane;
  any_region_ = true;
  if (regions.open.size() < kDeepestRegion) {
    regions.open.push_back({event.name, event.time, recording_});
  } else {
    ++regions.too_deep;
    ++dropped_;
  }
}

void Regions::end(const Task& task, Nanos time) {
  ThreadRegions& regions = threads_[task];
  if (regions.too_deep > 0) {
    --regions.too_deep;
    return;
  }
  if (regions.open.empty()) return;  // As in a forked child, which ends what its parent began
  const OpenRegion& region = regions.open.back();
  if (recording_ || region.began_while_recording) {
    // Times are stored to the microsecond. Rounding both ends alike keeps the nesting.
    const auto as_stored = [&](Nanos instant) {
      return batch_.relative(instant) / kMicrosecond * kMicrosecond;
    };
    const Nanos length = std::max<Nanos>(as_stored(time) - as_stored(region.start), 0);
    batch_.add_marker(task, {.time = time, .weight = length, .kind = SampleKind::region, .value = 1},
                      current(task));
  }
  regions.open.pop_back();
}

/// The ends of the open regions may be in the gap. Those that are not will find no region open, and do
/// nothing.
void Regions::cut(const Task& task, const MarkerEvent& gap) {
  if (!first_gap_) first_gap_ = gap.time;
  if (threads_[task].lane == gap.lane) leave(task, gap.time);
}

uint32_t Regions::current(const Task& task) {
  uint32_t name_id = 0;
  for (OpenRegion& region : threads_[task].open) {
    if (region.batch != batch_.number()) {
      region.batch = batch_.number();
      region.name_id = batch_.marker_name(name_id, region.name);
    }
    name_id = region.name_id;
  }
  return name_id;
}

void Regions::leave(const Task& task, Nanos time) {
  ThreadRegions& regions = threads_[task];
  regions.too_deep = 0;
  while (!regions.open.empty()) end(task, time);
  threads_.forget(task);
}

}  // namespace candor
