#include "viewer-core/query/shared_wall.h"

#include <algorithm>

namespace candor {

constexpr Nanos kShortestSlot = 20 * kMillisecond;
constexpr Nanos kMostCells = Nanos{1} << 22;

size_t SharedWall::place(uint32_t recording, Nanos time) const {
  return recording * slots_ + std::min<size_t>(std::max<Nanos>(time, 0) / step_, slots_ - 1);
}

SharedWall::SharedWall(const Profile& profile, const std::vector<bool>& recordings) {
  // A slot holds several samples of a busy thread, also after thinning.
  const Nanos weight = profile.database.integer("SELECT sum(cpu_squares) / sum(cpu_ns) FROM stack_totals");
  step_ = std::max(
      {kShortestSlot, 10 * weight, profile.end / kMostCells * static_cast<Nanos>(recordings.size())});
  slots_ = profile.end / step_ + 1;
  std::vector<float> work(slots_ * recordings.size());
  std::vector<float> wall(work.size());
  for (Statement row = profile.database.prepare(
           "SELECT thread, time_ns, cpu_ns + preempted_ns, wall_ns FROM samples WHERE wall_ns > 0");
       row.step();) {
    const uint32_t recording =
        profile.processes[profile.threads[checked_id(row.integer(0), profile.threads.size())].process]
            .recording;
    if (!recordings[recording]) continue;
    work[place(recording, row.integer(1))] += static_cast<float>(row.integer(2));
    wall[place(recording, row.integer(1))] += static_cast<float>(row.integer(3));
  }
  factors_.resize(work.size());
  for (size_t slot = 0; slot < slots_; ++slot) {
    float all_work = 0;
    float all_wall = 0;
    float longest = static_cast<float>(step_);
    for (size_t at = slot; at < work.size(); at += slots_) {
      all_work += work[at];
      all_wall += wall[at];
      longest = std::max(longest, wall[at]);
    }
    for (size_t at = slot; at < work.size(); at += slots_)
      if (wall[at] > 0) factors_[at] = work[at] / all_work * std::min(all_wall, longest) / wall[at];
  }
}

}  // namespace candor
