#include "viewer-core/ingest/lock_blame.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace candor {

bool LockBlame::is_lock_wait(const Sample& sample) const {
  return sample.kind == SampleKind::wait && catalog_.stack(sample.stack).traits.runtime == Runtime::lock;
}

/// The mean number of live threads that wait for locks or hold them.
std::map<uint32_t, double> LockBlame::contenders_by_process(std::span<const Sample> samples) const {
  std::set<uint32_t> contenders;
  for (const Sample& sample : samples)
    if (sample.kind == SampleKind::lock_blame || is_lock_wait(sample)) contenders.insert(sample.thread);
  struct Lives {
    Nanos start = INT64_MAX;
    Nanos end = 0;
    Nanos sum = 0;
  };
  std::map<uint32_t, Lives> by_process;
  for (const Sample& sample : samples) {
    const bool is_own_time = sample.kind == SampleKind::cpu || sample.kind == SampleKind::wait;
    if (!is_own_time || !contenders.contains(sample.thread)) continue;
    Lives& lives = by_process[catalog_.thread(sample.thread).process];
    lives.start = std::min(lives.start, sample.time - sample.weight);
    lives.end = std::max(lives.end, sample.time);
    lives.sum += sample.weight + sample.preempted;
  }
  std::map<uint32_t, double> means;
  for (const auto& [process, lives] : by_process)
    means[process] = to_seconds(lives.sum) / to_seconds(std::max<Nanos>(lives.end - lives.start, 1));
  return means;
}

void LockBlame::add(std::span<const Sample> samples, Nanos offset) {
  std::map<uint32_t, double> contenders = contenders_by_process(samples);
  for (const Sample& sample : samples) {
    const bool is_blame = sample.kind == SampleKind::lock_blame;
    if (!is_blame && !is_lock_wait(sample)) continue;
    const uint32_t process = catalog_.thread(sample.thread).process;
    const auto claim = [&](Nanos amount) {
      const double threads = std::max(contenders[process], 1.0);
      return BlamePool::Claim{amount, std::llround(static_cast<double>(amount) / threads)};
    };
    const Nanos time = sample.time + offset;
    const Stretch row{time,         time,       Stretch::Kind::waiting, sample.thread,
                      sample.stack, sample.end, sample.region};
    Nanos& ahead = blamed_ahead_[process];
    if (is_blame) {
      ahead += sample.weight;
      table_.add(BlameKind::lock, row, claim(sample.weight));
    } else {
      const Nanos explained = std::min(ahead, sample.weight);
      ahead -= explained;
      table_.add_unexplained(BlameKind::lock, row, claim(sample.weight - explained));
    }
  }
}

}  // namespace candor
