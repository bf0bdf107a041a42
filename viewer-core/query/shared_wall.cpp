#include "viewer-core/query/shared_wall.h"

#include <algorithm>

#include "viewer-core/ingest/wall.h"
#include "viewer-core/store/blocks.h"
#include "viewer-core/store/schema.h"

namespace candor {

size_t SharedWall::place(uint32_t recording, Nanos time) const {
  const size_t slot = std::max<Nanos>(time, 0) / step_;
  return recording * slots_ + std::min(slot, slots_ - 1);
}

SharedWall::SharedWall(const Profile& profile, const std::vector<bool>& recordings) {
  step_ = shared_wall_slot(profile.database, profile.end, recordings.size() - 1);
  slots_ = profile.end / step_ + 1;
  std::vector<float> work(slots_ * recordings.size());
  std::vector<float> wall(work.size());
  for_each_block(profile.database, "samples", SampleColumn::counters, [&](const Block& block) {
    for (size_t row = 0; row < block.rows(); ++row) {
      const uint32_t thread = checked_id(block.at(row, SampleColumn::thread), profile.threads.size());
      const uint32_t recording = profile.processes[profile.threads[thread].process].recording;
      if (!recordings[recording] || block.at(row, SampleColumn::wall) <= 0) continue;
      const size_t at = place(recording, block.at(row, SampleColumn::time));
      work[at] +=
          static_cast<float>(block.at(row, SampleColumn::cpu) + block.at(row, SampleColumn::preempted));
      wall[at] += static_cast<float>(block.at(row, SampleColumn::wall));
    }
  });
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
    // The recordings share one clock, so together they get no more than the slot's length.
    const float to_share = std::min(all_wall, longest);
    for (size_t at = slot; at < work.size(); at += slots_) {
      if (wall[at] <= 0) continue;
      const float deserved = work[at] / all_work * to_share;
      factors_[at] = deserved / wall[at];
    }
  }
}

}  // namespace candor
