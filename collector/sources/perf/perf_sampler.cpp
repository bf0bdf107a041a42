// Samples with perf events: merges the rings by time, and accounts for what they lose.
//
// Ordering needs no delay. A record is in its ring before the system call that caused it returns, so
// once the clock has been read, everything that a sample from before that time depends on is visible.
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <deque>

#include "collector/host/procfs.h"
#include "collector/sources/perf/perf_streams.h"

namespace candor {
namespace {

using Kind = PerfStream::Kind;

constexpr size_t kLargestHistoryRecord = PATH_MAX + 256;
constexpr size_t kSampleOverhead = 512;
constexpr size_t kSwitchRecordRoom = 64;  // With the record of loss that would precede it
constexpr double kScheduledEnough = 0.98;
constexpr double kSampledEnough = 0.9;

struct Reader {
  PerfStream& stream;
  Nanos last_time;        // Of the last record read
  std::string_view next;  // The ring's front, while this is in the heap
  Nanos next_time = 0;
  uint64_t lost = 0;  // Reported so far
  bool was_full = false;
};

/// What reading a stream's events gives.
struct Totals {
  std::array<uint64_t, kMaxCounters> counts{};
  Nanos running = 0;
  uint64_t lost = 0;

  explicit Totals(const PerfStream& stream) {
    const bool group = stream.source.reads_group;
    const size_t stride = stream.source.counts_lost ? 2 : 1;
    for (const Fd& leader : stream.leaders) {
      // Alone: value, time, lost. A group: count, time, then value and lost of each.
      uint64_t words[2 + 2 * kMaxCounters] = {};
      if (read(leader.get(), words, sizeof words) <= 0) throw_system_error("cannot read a perf event");
      running += static_cast<Nanos>(words[1]);
      lost += stream.source.counts_lost ? words[group ? 3 : 2] : 0;
      for (size_t i = 0; i < stream.source.counter_count; ++i) counts[i] += words[group ? 2 + i * stride : 0];
    }
  }
};

class PerfSampler final : public Source {
 public:
  PerfSampler(const SamplerSettings& settings, const SampledProcess& process)
      : events_(settings.events), process_(process), open_(settings, process), scales_(events_.size(), 1) {
    for (PerfStream& stream : open_.streams) readers_.push_back({stream, now()});
  }

  void describe(Run& run) const override {
    run.sampler = "perf";
    run.period = open_.period;
    run.kernel_frames = open_.with_kernel;
    for (const EventSpec& event : events_) run.events.push_back(event.name);
  }

  std::vector<int> descriptors() const override {
    std::vector<int> all;
    all.reserve(open_.streams.size());
    for (const PerfStream& stream : open_.streams) all.push_back(stream.leaders[0].get());
    return all;
  }

  Nanos drain(EventSink& sink) override {
    if (process_.attach && drained_until_ == 0) introduce_threads(sink);
    const Nanos until = now();
    drain_until(until, sink);
    return until;
  }

  bool has_slack() const override {
    constexpr double kSafeFill = 0.6;
    return std::ranges::all_of(open_.streams, [](const PerfStream& stream) {
      return stream.kind == Kind::switches || stream.ring.fill() < kSafeFill;
    });
  }

  void stop(EventSink& sink) override {
    const Nanos clock = cpu_clock();
    for (const PerfStream& stream : open_.streams)
      for (const Fd& leader : stream.leaders) ioctl(leader.get(), PERF_EVENT_IOC_DISABLE, 0);
    drain_until(INT64_MAX, sink);
    // A loss is announced only before the ring's next record, and none may have followed.
    for (Reader& reader : readers_) {
      const uint64_t lost = Totals(reader.stream).lost;
      // Linux 7.3 also counts samples that its timer never took. They are told apart by the ring's room.
      const bool had_room = reader.stream.kind == Kind::clock &&
                            reader.stream.ring.least_free_bytes() >=
                                open_.window_bytes + kMaxKernelFrames * sizeof(uint64_t) + kSampleOverhead;
      if (lost > reader.lost && had_room) sink.on_loss({Cause::timer_skipped, lost - reader.lost});
      if (lost > reader.lost && !had_room) report_loss(reader, lost - reader.lost, now(), sink);
      if (!open_.counts_lost && reader.was_full) report_loss(reader, 0, now(), sink);
    }
    for (size_t i = 0; i < events_.size(); ++i) audit_counter(i, clock, sink);
  }

  Nanos cpu_clock() override {
    Nanos total = 0;
    for (const Fd& clock : open_.clocks) {
      Nanos value = 0;
      if (read(clock.get(), &value, sizeof value) != sizeof value)
        throw_system_error("cannot read the CPU clock");
      total += value;
    }
    return total;
  }

  std::vector<float> counter_scales() const override { return scales_; }

 private:
  /// Threads that were there before us have no record of their birth, or of a wait that they are in.
  void introduce_threads(EventSink& sink) const {
    const Nanos time = readers_.front().last_time;
    for (const uint32_t tid : open_.threads)
      if (const auto status = process_status(tid); status && !status->exiting) {
        sink.on_name(time, {process_.pid, tid}, status->name, false);
        sink.on_switch(time, {process_.pid, tid}, status->state == 'R' ? Switch::in : Switch::blocked);
      }
  }

  void audit_counter(size_t index, Nanos clock, EventSink& sink) {
    uint64_t counted = 0;
    uint64_t sampled = 0;
    Nanos running = 0;
    for (const PerfStream& stream : open_.streams) {
      const size_t position = index - stream.source.first_counter;
      if (position >= stream.source.counter_count) continue;
      const Totals totals(stream);
      counted += totals.counts[position];
      running += totals.running;
      sampled += stream.source.sampled[position];
    }
    const std::string& name = events_[index].name;
    const auto report = [&](Cause cause, uint64_t amount, const std::string& detail) {
      sink.on_loss({cause, amount, 0, 0, 0, detail});
    };
    if (counted == 0) return report(Cause::event_silent, 1, name);
    const double scheduled = to_seconds(running) / to_seconds(clock);
    if (events_[index].is_hardware() && scheduled > 0 && scheduled < kScheduledEnough) {
      scales_[index] = static_cast<float>(1 / scheduled);
      report(Cause::counter_multiplexed, clock - running,
             fmt::format("{} counted {} of the time", name, format_share(scheduled)));
    }
    if (!events_[index].is_clock() &&
        static_cast<double>(sampled) < static_cast<double>(counted) * kSampledEnough)
      report(Cause::unsampled_events, counted - sampled,
             fmt::format("samples hold {} of the {} {}", sampled, counted, name));
  }

  /// Zero for an unknown `count`.
  void report_loss(Reader& reader, uint64_t count, Nanos until, EventSink& sink) const {
    reader.lost += count;
    const Kind kind = reader.stream.kind;
    // Not every lost record was a sample, and one CPU cannot have used more time than has passed.
    const Nanos cpu = std::clamp<Nanos>(until - reader.last_time + open_.period, 0,
                                        static_cast<Nanos>(count) * open_.period);
    sink.on_loss({kind == Kind::switches ? Cause::switches_lost : Cause::kernel_lost, count,
                  kind == Kind::clock ? cpu : 0, reader.last_time, until});
  }

  /// Finds the stream's next record up to `until`. If there is none because the ring filled up,
  /// the sink learns that now, and not only when the kernel gets to say so.
  bool advance(Reader& reader, Nanos until, EventSink& sink) {
    PerfRing& ring = reader.stream.ring;
    reader.next = ring.front();
    reader.next_time = record_time(reader.next);
    if (!reader.next.empty()) return reader.next_time <= until;
    const bool corrupt = ring.take_corruption();
    if (corrupt) report_loss(reader, 0, now(), sink);
    if (corrupt || ring.free_bytes() <
                       (reader.stream.kind == Kind::switches ? kSwitchRecordRoom : kLargestHistoryRecord))
      note_gap(reader, sink);
    return false;
  }

  void note_gap(Reader& reader, EventSink& sink) {
    if (reader.stream.kind == Kind::clock) sink.on_history_lost();
    if (reader.stream.kind != Kind::switches) return;
    switch_gap_ = true;
    sink.on_switches_known(reader.last_time, false);
  }

  void drain_until(Nanos until, EventSink& sink) {
    const auto later = [](const Reader* a, const Reader* b) { return a->next_time > b->next_time; };
    if (std::exchange(switch_gap_, false)) sink.on_switches_known(drained_until_, true);
    drained_until_ = until;
    for (Reader& reader : readers_) {
      PerfStream& stream = reader.stream;
      stream.ring.refresh();
      reader.was_full |=
          stream.ring.free_bytes() <
          (stream.kind == Kind::switches ? kSwitchRecordRoom : open_.window_bytes + kSampleOverhead);
      if (advance(reader, until, sink)) heap_.push_back(&reader);
    }
    std::ranges::make_heap(heap_, later);
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, later);
      Reader& reader = *heap_.back();
      const ParsedRecord parsed = dispatch_record(reader.next, reader.stream.source, sink);
      if (parsed.malformed || parsed.lost != 0) {
        report_loss(reader, parsed.lost, std::max(reader.next_time, reader.last_time), sink);
        note_gap(reader, sink);
      }
      if (parsed.ended_thread != 0 && open_.reads_groups && !events_.empty())
        for (PerfStream& stream : open_.streams) stream.source.last_read.erase(parsed.ended_thread);
      reader.last_time = std::max(reader.last_time, reader.next_time);
      reader.stream.ring.pop();
      if (advance(reader, until, sink))
        std::ranges::push_heap(heap_, later);
      else
        heap_.pop_back();
    }
  }

  std::vector<EventSpec> events_;
  SampledProcess process_;
  PerfStreams open_;
  std::deque<Reader> readers_;
  std::vector<Reader*> heap_;
  std::vector<float> scales_;
  bool switch_gap_ = false;
  Nanos drained_until_ = 0;
};

}  // namespace

std::unique_ptr<Source> make_perf_sampler(const SamplerSettings& settings, const SampledProcess& process) {
  return std::make_unique<PerfSampler>(settings, process);
}

}  // namespace candor
