#include "collector/record/marker_reach.h"

#include "collector/sources/marker_source.h"

namespace candor {

constexpr Nanos kShortestSearchInterval = 20 * kMillisecond;
constexpr Nanos kLongestSearchInterval = kSecond;

void MarkerReach::on_mapping(const MappingEvent& mapping) {
  if (failed_pid_ == 0 && is_sign_of_lost_markers(mapping.path, mapping.size)) failed_pid_ = mapping.pid;
}

void MarkerReach::search(TaskTable& table, Nanos time) {
  if (failed_pid_ != 0) return;
  for (const auto& [tid, task] : table.tasks()) {
    const bool is_main_thread = tid == task.id.pid;
    const Nanos age = time - task.process->start;
    const Nanos interval = std::clamp(age / 4, kShortestSearchInterval, kLongestSearchInterval);
    if (!is_main_thread || time - last_searched_[task] < interval) continue;
    last_searched_[task] = time;
    for (const MapsLine& line : host_.mappings(tid))
      if (line.executable) on_mapping({.pid = tid, .size = line.end - line.start, .path = line.path});
  }
}

}  // namespace candor
