// Weighs the samples of threads in their first periods, which the regular clock cannot see fairly.
//
// A thread's *age* is the CPU time that it has used. While the source runs bursts, the time of young threads
// is estimated from the bursts' samples alone, and that of older threads from the regular samples alone.
//
//   age in periods   0     0.5    1                     4.5
//                    |      |     |   three age groups   |  old: regular samples at 5, 6, ... periods
//
// Context switches give each age group's exact time, and how much of that was inside bursts. The ratio of the
// two scales a burst's sample up. Time in the kernel that cannot be sampled is inside bursts too, and so is
// not handed to the program's functions.
#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "collector/sources/source.h"

namespace candor {

class YoungThreads {
 public:
  /// `period` is the regular clock's.
  explicit YoungThreads(Nanos period);

  void on_birth(uint32_t tid) { lives_[tid] = {}; }
  void on_exit(uint32_t tid, Nanos time);
  void on_switch(uint32_t tid, uint16_t cpu, Switch change, Nanos time);
  void on_burst(const BurstChange& change);
  /// After lost records, no age is known. Each thread then counts as old.
  void forget_ages() { lives_.clear(); }
  void set_recording(bool recording) { recording_ = recording; }

  /// The weight of a sample of either clock. Zero if it is to be dropped.
  Nanos weigh(const RawSample& sample);

  /// The thread's time that bursts stand for, less the weights that it got from them, since the last call.
  Nanos take_pooled_time(uint32_t tid, Nanos time);
  /// The time of all threads that bursts stand for, since the last call.
  Nanos take_covered_time() { return std::exchange(covered_, 0); }

 private:
  struct Life {
    Nanos age = 0;
    Nanos in_bursts = 0;
    Nanos pooled = 0;
    uint16_t cpu = 0;
  };
  struct Core {
    uint32_t tid = 0;  // That is running
    Nanos since = 0;
    BurstState state = BurstState::unused;
  };
  /// Its sums fade, so that they follow the recent bursts.
  struct AgeGroup {
    Nanos first_age = 0;
    Nanos end_age = 0;
    double time = 0;
    double time_in_bursts = 0;
    double unkept = 0;  // Samples that no kept one stands for yet
  };

  Core& core_of(uint16_t cpu);
  /// Books the core's time up to `time`. Returns the life of its thread, if that is known.
  Life* advance(Core& core, Nanos time);
  void book(Life& life, Nanos spent, BurstState state);

  std::unordered_map<uint32_t, Life> lives_;  // By thread id, which lasts through an exec as the clocks do
  std::vector<Core> cores_;
  std::vector<AgeGroup> groups_;
  Nanos fast_period_ = 0;
  Nanos covered_ = 0;
  Nanos unclaimed_ = 0;  // Time that bursts stand for, and that no sample has got
  bool recording_ = true;
};

}  // namespace candor
