#include "collector/record/bindings.h"

#include <algorithm>
#include <set>
#include <utility>

namespace candor {
namespace {

constexpr Nanos kShortestInterval = 4 * kMillisecond;
constexpr Nanos kLongestInterval = 250 * kMillisecond;
constexpr size_t kMaxBindings = 4096;
constexpr double kBulk = 0.9;

}  // namespace

bool Bindings::on_sample(Task& task, Nanos cpu) {
  ThreadBinding& thread = threads_[task];
  const uint32_t allowed_before = task.allowed_cpus;
  if (thread.cpu >= thread.next_reading) {
    thread.next_reading = thread.cpu + std::clamp(thread.cpu, kShortestInterval, kLongestInterval);
    const std::vector<int> cpus = host_.allowed_cpus(task.id.tid);
    const bool has_room = uses_.size() < kMaxBindings || uses_.contains(cpus);
    if (!cpus.empty() && has_room) {
      if (thread.use) --thread.use->threads;
      thread.use = &uses_[cpus];
      ++thread.use->threads;
      task.allowed_cpus = cpus.size();
    }
  }
  thread.cpu += cpu;
  if (thread.use) thread.use->cpu += cpu;
  return task.allowed_cpus != allowed_before;
}

std::optional<size_t> Bindings::cpus_in_use() const {
  // All bindings of one width count or none, since a team's idle threads have CPUs of their own too.
  std::map<size_t, Nanos> cpu_by_width;
  Nanos all_cpu = 0;
  for (const auto& [cpus, use] : uses_) {
    cpu_by_width[cpus.size()] += use.cpu;
    all_cpu += use.cpu;
  }
  if (all_cpu == 0) return std::nullopt;

  size_t widest = 0;
  Nanos covered = 0;
  for (const auto& [width, cpu] : cpu_by_width) {
    widest = width;
    covered += cpu;
    if (to_seconds(covered) >= kBulk * to_seconds(all_cpu)) break;
  }
  std::set<int> in_use;
  for (const auto& [cpus, use] : uses_) {
    // hwloc visits every CPU for a moment, to identify it.
    const bool was_passing = use.threads == 0 && to_seconds(use.cpu) < (1 - kBulk) * to_seconds(all_cpu);
    if (cpus.size() <= widest && !was_passing) in_use.insert(cpus.begin(), cpus.end());
  }
  return in_use.empty() ? widest : in_use.size();
}

}  // namespace candor
