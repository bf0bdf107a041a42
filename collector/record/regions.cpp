#include "collector/record/regions.h"

#include <bit>

namespace candor {

constexpr size_t kDeepestRegion = 256;
constexpr size_t kMaxEndedThreads = 1024;

void Regions::on_event(Task& task, const MarkerEvent& event, bool recording) {
  using enum MarkerEvent::Kind;
  Task::OpenRegions& regions = task.regions;
  const bool is_mark = event.kind == mark;
  if (event.kind == begin && regions.open.size() == kDeepestRegion) {
    ++regions.too_deep;
    ++dropped_;
  } else if (event.kind == begin) {
    regions.open.push_back({event.name, event.time, recording});
  } else if (event.kind == MarkerEvent::Kind::end) {
    this->end(task, event.time, recording);
  } else if (recording) {
    batch_.add_marker(task,
                      {.time = event.time,
                       .kind = is_mark ? SampleKind::mark : SampleKind::value,
                       .value = is_mark ? 1 : std::bit_cast<uint64_t>(event.value)},
                      event.name);
  }
}

void Regions::end(Task& task, Nanos time, bool recording) {
  Task::OpenRegions& regions = task.regions;
  if (regions.too_deep > 0) {
    --regions.too_deep;
    return;
  }
  if (regions.open.empty()) return;  // As in a forked child, which ends what its parent began
  // Times are stored to the microsecond. Rounding both ends alike keeps the nesting.
  const Task::OpenRegions::Region& region = regions.open.back();
  const Nanos length =
      (batch_.relative(time) / kMicrosecond - batch_.relative(region.start) / kMicrosecond) * kMicrosecond;
  if (recording || region.recorded)
    batch_.add_marker(
        task, {.time = time, .weight = std::max<Nanos>(length, 0), .kind = SampleKind::region, .value = 1},
        {});
  regions.open.pop_back();
}

Task& Regions::ended_thread(TaskId id, Nanos time) {
  if (ended_.size() > kMaxEndedThreads) forget_ended_threads(time);
  Task& task = ended_[id.tid];
  if (!task.process) task = {id, std::make_shared<Process>(Process{id.pid, 0, "[ended]"}), "[ended]"};
  return task;
}

void Regions::forget_ended_threads(Nanos time) {
  for (auto& [tid, task] : ended_) leave(task, time, false);
  ended_.clear();
}

void Regions::leave(Task& task, Nanos time, bool recording) {
  task.regions.too_deep = 0;
  while (!task.regions.open.empty()) end(task, time, recording);
}

}  // namespace candor
