#include "collector/sources/perf/ring_relay.h"

#include <algorithm>
#include <bit>

#include "schemas/base/fields.h"

namespace candor {
namespace {

constexpr int kThreads = 8;
constexpr size_t kLeastSpillBytes = 16 * kMiB;  // For all streams together
constexpr size_t kRoomForTrouble = 64;          // Stays free for the records of `pass_on_trouble`

// A turn may copy this many rings' worth of samples for each core, divided by the threads that wait for one.
// More would use up its thread's share, and the thread would be preempted while it holds the rings.
constexpr double kAffordableFill = 6;

// Shares of a spill ring
constexpr double kLoopIsBehind = 0.25;
constexpr double kFillPerDoubling = 1.0 / 16;

}  // namespace

// They replace the field `misc`, in which the kernel gives the CPU's mode. We have no use for that.
uint32_t periods_of_relayed(std::string_view sample) { return Fields(sample).take<perf_event_header>().misc; }

RingRelay::RingRelay(std::span<PerfStream> streams, Nanos start, std::function<double()> crowding)
    : crowding_(std::move(crowding)), moved_until_(start) {
  std::random_device entropy;
  for (PerfStream& stream : streams) {
    const size_t bytes = std::max(stream.ring.size(), std::bit_floor(kLeastSpillBytes / streams.size()));
    lanes_.push_back({stream, SpillRing(bytes), RateDivider(entropy()), start});
  }
}

void RingRelay::start_threads(Nanos interval) {
  first_thread_ = std::thread(&RingRelay::run_thread, this, kThreads - 1, interval);
}

// A new thread often preempts the one that starts it, which in a crowd may then wait for longer than the
// rings last. So each thread starts only the next, and holds no lock meanwhile.
void RingRelay::run_thread(int threads_to_follow, Nanos interval) {
  std::jthread next;
  try {
    if (threads_to_follow > 0)
      next = std::jthread(&RingRelay::run_thread, this, threads_to_follow - 1, interval);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The program has used up the threads or the memory. Those that we have take more turns each.
  }
  take_turns(interval);
}

void RingRelay::take_turns(Nanos interval) {
  std::unique_lock lock(mutex_);
  while (true) {
    last_booked_turn_ = std::max(last_booked_turn_ + interval, now());
    const std::chrono::nanoseconds time_left(last_booked_turn_ - now());
    if (stop_requested_.wait_for(lock, time_left, [this] { return stopping_; })) return;
    take_turn(now());
  }
}

void RingRelay::stop_threads() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  stop_requested_.notify_all();
  if (first_thread_.joinable()) first_thread_.join();
}

void RingRelay::move_until(Nanos until) {
  const std::scoped_lock lock(mutex_);
  take_turn(until);
}

void RingRelay::take_turn(Nanos until) {
  const double crowding = crowding_();
  Nanos reached = until;
  for (Lane& lane : lanes_) {
    if (lane.stream.kind != PerfStream::Kind::switches) adapt_rate(lane, crowding, until);
    reached = std::min(reached, move_lane(lane, until));
  }
  moved_until_ = std::max<Nanos>(reached, moved_until_);
}

void RingRelay::adapt_rate(Lane& lane, double crowding, Nanos time) {
  RateDivider& divider = lane.divider;
  const double affordable = kAffordableFill / std::max(crowding, 1.0);
  divider.divide_by_at_least(std::bit_floor(static_cast<uint32_t>(lane.stream.ring.fill() / affordable)),
                             time);

  const double excess = lane.spill.fill() - kLoopIsBehind;
  if (excess > 0) divider.divide_by_at_least(2U << static_cast<int>(excess / kFillPerDoubling), time);
}

/// Returns the time up to which it has moved everything.
Nanos RingRelay::move_lane(Lane& lane, Nanos until) {
  PerfRing& ring = lane.stream.ring;
  ring.refresh();
  for (std::string_view record = ring.front(); !record.empty(); record = ring.front()) {
    const Nanos time = record_time(record) + lane.stream.source.time_offset;
    if (time > until) break;
    if (lane.spill.free_bytes() < record.size() + kRoomForTrouble) return time - 1;
    if (record_type(record) == PERF_RECORD_SAMPLE)
      move_sample(lane, record, time);
    else
      lane.spill.write({record});
    ring.pop();
    lane.last_time = time;
  }
  pass_on_trouble(lane);
  return until;
}

void RingRelay::move_sample(Lane& lane, std::string_view record, Nanos time) {
  const uint32_t periods = lane.divider.weigh_next(time);
  // A group's counts are running totals, so the next sample's own share shows only beside this one's.
  if (periods == 0 && !lane.stream.source.reads_group) return;
  auto header = Fields(record).take<perf_event_header>();
  header.misc = static_cast<uint16_t>(periods);
  const std::string_view body = record.substr(sizeof header);
  const std::optional<RawSample> sample = peek_sample(record, lane.stream.source);
  if (!sample || sample->stack.empty()) return lane.spill.write({bytes_of_value(header), body});

  // A sample ends with the size of its window, the window, and how much of that is used.
  constexpr uint64_t kWord = sizeof(uint64_t);
  const uint64_t used = periods == 0 ? 0 : sample->stack.size();
  const uint64_t window_size = (used + kWord - 1) / kWord * kWord;
  const std::string_view fields = body.substr(0, sample->stack.data() - kWord - body.data());
  header.size = static_cast<uint16_t>(sizeof header + fields.size() + kWord + window_size + kWord);
  lane.spill.write({bytes_of_value(header),
                    fields,
                    bytes_of_value(window_size),
                    {sample->stack.data(), window_size},
                    bytes_of_value(used)});
}

/// The loop cannot see the state of the kernel's ring, so it gets records that tell of it.
void RingRelay::pass_on_trouble(Lane& lane) {
  if (lane.spill.free_bytes() < kRoomForTrouble) return;
  PerfRing& ring = lane.stream.ring;
  if (ring.take_corruption()) {
    const perf_event_header malformed{.size = sizeof malformed};
    lane.spill.write({bytes_of_value(malformed)});
  } else if (ring.free_bytes() < lane.stream.largest_history_record()) {
    const struct {
      perf_event_header header;
      TaskId task;
      Nanos time;
    } was_full{{.type = kRecordRingWasFull, .size = sizeof was_full},
               {},
               lane.last_time - lane.stream.source.time_offset};
    lane.spill.write({bytes_of_value(was_full)});
  }
}

}  // namespace candor
