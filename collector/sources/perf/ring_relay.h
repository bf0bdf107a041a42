// Empties the kernel's rings on threads of its own, for a program with far more threads than cores.
//
// The scheduler is fair to threads. Among 500 busy ones on a core, the loop waits half a second for each
// millisecond that it has run, which is longer than a ring lasts. The relay does little, and shares that
// among a few threads that take turns, so each stays within its share and runs when it is due:
//
//   kernel's ring  -> relay threads ->  spill ring  -> loop thread, whenever it gets a turn
//
// It copies every record but samples as it is. Of a sample it copies only the used part of the stack window,
// and it lowers their rate as the crowd grows, and when the loop lets the spill ring fill. If that is
// full, records stay in the kernel's ring, whose losses are reported as always.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "collector/sources/perf/perf_streams.h"
#include "collector/sources/perf/rate_divider.h"
#include "collector/sources/perf/spill_ring.h"

namespace candor {

/// The type of a record in a spill ring which says that the kernel's ring was full after the record
/// before it.
inline constexpr uint32_t kRecordRingWasFull = 1000;

/// How many periods a sample in a spill ring stands for.
uint32_t periods_of_relayed(std::string_view sample);

class RingRelay {
 public:
  /// The streams' rings are the relay's until it is destroyed. They have been read up to the time `start`.
  /// `crowding` tells any thread how many threads wait for each core.
  RingRelay(std::span<PerfStream> streams, Nanos start, std::function<double()> crowding);
  ~RingRelay() { stop_threads(); }
  RingRelay(const RingRelay&) = delete;
  RingRelay& operator=(const RingRelay&) = delete;

  /// They take a turn every `interval`. Throws std::system_error if not even one can start.
  void start_threads(Nanos interval);
  void stop_threads();
  /// Takes a turn on the calling thread.
  void move_until(Nanos until);

  PerfRing& spill_of(size_t stream) { return lanes_[stream].spill.reader(); }
  /// All records up to this time are in the spill rings.
  Nanos moved_until() const { return moved_until_; }

 private:
  struct Lane {
    PerfStream& stream;
    SpillRing spill;
    RateDivider divider;
    Nanos last_time;  // Of the last record moved
  };

  void run_thread(int threads_to_follow, Nanos interval);
  void take_turns(Nanos interval);
  void take_turn(Nanos until);
  static void adapt_rate(Lane& lane, double crowding, Nanos time);
  static Nanos move_lane(Lane& lane, Nanos until);
  static void move_sample(Lane& lane, std::string_view record, Nanos time);
  static void pass_on_trouble(Lane& lane);

  std::function<double()> crowding_;
  std::deque<Lane> lanes_;
  std::atomic<Nanos> moved_until_;
  std::mutex mutex_;  // Guards `stopping_` and `last_booked_turn_`, and is held during a turn
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  Nanos last_booked_turn_ = 0;  // After its turn, a thread books the next free one.
  std::thread first_thread_;    // Each thread joins the one that it started.
};

}  // namespace candor
