// Samples with perf events. Each CPU has two rings: one for samples and the history of processes, and one
// for context switches, so that a flood of those pushes nothing else out.
//
// Ordering needs no delay. A record is in its ring before the system call that caused it returns, so
// once the clock has been read, everything that a sample from before that time depends on is visible.
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "collector/process/machine.h"
#include "collector/sampling/perf_event.h"
#include "collector/sampling/perf_records.h"
#include "collector/sampling/perf_ring.h"
#include "schemas/error.h"

namespace candor {
namespace {

constexpr size_t kLargestRing = 16 * kMiB;
constexpr size_t kSmallestRing = 64 * kKiB;
constexpr size_t kAllRings = 256 * kMiB;
constexpr size_t kSmallestWindow = 8 * kKiB;
constexpr size_t kLargestWindow = 32 * kKiB;
constexpr uint64_t kRingsPerSecond = 6;  // A ring should hold at least a sixth of a second.
constexpr size_t kSwitchRingDivisor = 16;
constexpr size_t kLargestHistoryRecord = PATH_MAX + 256;
constexpr size_t kSampleOverhead = 512;
constexpr size_t kSwitchRecordRoom = 64;  // With the record of loss that would precede it

struct Unmap {
  size_t bytes = 0;
  void operator()(void* address) const { munmap(address, bytes); }
};

struct Stream {
  Fd event;
  std::unique_ptr<void, Unmap> mapping;
  PerfRing ring;
  RecordSource source;
  bool is_switches;
  std::string_view next;  // The ring's front, while this stream is in the heap
  Nanos next_time = 0;
  Nanos last_time = 0;  // Of the last record read
  uint64_t lost = 0;    // Reported so far
  bool was_full = false;
};

class PerfSampler final : public Sampler {
 public:
  PerfSampler(const SamplerSettings& settings, uint32_t pid) : pid_(pid), rate_(settings.rate) {
    clock_ = open_event(inherited_event(PERF_COUNT_SW_TASK_CLOCK, true), pid, -1);
    with_kernel_ = static_cast<bool>(clock_);
    if (!clock_) clock_ = open_event(inherited_event(PERF_COUNT_SW_TASK_CLOCK, false), pid, -1);
    if (!clock_) throw Error(explain_denial(errno));
    if (const auto top = kernel_setting("perf_event_max_sample_rate");
        top && rate_ > static_cast<uint64_t>(*top))
      throw Error(
          fmt::format("--rate {} is above kernel.perf_event_max_sample_rate, which is {}", rate_, *top));

    perf_event_attr probe = inherited_event(PERF_COUNT_SW_DUMMY, false);
    probe.read_format = kPerfFormatLost;
    counts_lost_ = static_cast<bool>(open_event(probe, pid, -1));

    const std::vector<int> cpus = present_cpus();
    const size_t wanted = std::bit_ceil(rate_ * kLargestWindow / kRingsPerSecond);
    size_t ring_bytes =
        std::bit_floor(std::min({wanted, kLargestRing, kAllRings / std::max<size_t>(cpus.size(), 1)}));
    ring_bytes = std::max(ring_bytes, 16 * kSmallestRing);
    // Without privilege the rings share a locked-memory allowance, which only trying reveals.
    for (; !open_streams(cpus, ring_bytes); ring_bytes /= 2)
      if (ring_bytes <= kSmallestRing)
        throw Error("there is no locked memory left for the kernel's buffers: raise `ulimit -l`");
  }

  void describe(Run& run) const override {
    run.sampler = "perf";
    run.period = period();
    run.kernel_frames = with_kernel_;
  }

  std::vector<int> descriptors() const override {
    std::vector<int> all;
    all.reserve(streams_.size());
    for (const Stream& stream : streams_) all.push_back(stream.event.get());
    return all;
  }

  Nanos drain(SampleSink& sink) override {
    const Nanos until = now();
    drain_until(until, sink);
    return until;
  }

  void stop(SampleSink& sink) override {
    for (const Stream& stream : streams_) ioctl(stream.event.get(), PERF_EVENT_IOC_DISABLE, 0);
    drain_until(INT64_MAX, sink);
    // A loss is announced only before the ring's next record, and none may have followed.
    for (Stream& stream : streams_) {
      uint64_t values[2] = {};
      if (counts_lost_ && read(stream.event.get(), values, sizeof values) == sizeof values) {
        if (values[1] > stream.lost) report_loss(stream, values[1] - stream.lost, now(), sink);
      } else if (stream.was_full) {
        report_loss(stream, 0, now(), sink);
      }
    }
  }

  Nanos cpu_clock() override {
    Nanos value = 0;
    if (read(clock_.get(), &value, sizeof value) != sizeof value)
      throw_system_error("cannot read the CPU clock");
    return value;
  }

 private:
  Nanos period() const { return kSecond / static_cast<Nanos>(rate_); }

  perf_event_attr ring_event(uint64_t config, size_t ring_bytes) const {
    perf_event_attr attr = inherited_event(config, with_kernel_);
    attr.sample_type = kRecordFields;
    attr.sample_id_all = 1;
    attr.read_format = counts_lost_ ? kPerfFormatLost : 0;
    attr.watermark = 1;
    attr.wakeup_watermark = ring_bytes / 4;
    return attr;
  }

  /// False if the rings do not fit the allowance.
  bool open_streams(const std::vector<int>& cpus, size_t ring_bytes) {
    streams_.clear();
    window_ = std::clamp<size_t>(ring_bytes * kRingsPerSecond / rate_ / kKiB * kKiB, kSmallestWindow,
                                 kLargestWindow);
    perf_event_attr samples = ring_event(PERF_COUNT_SW_CPU_CLOCK, ring_bytes);
    samples.sample_period = period();
    samples.sample_type = kSampleFields;
    samples.sample_regs_user = arch::kPerfRegisterMask;
    samples.sample_stack_user = window_;
    samples.exclude_callchain_user = 1;
    samples.mmap = samples.mmap2 = samples.comm = samples.comm_exec = samples.task = 1;

    const size_t switch_bytes = std::max<size_t>(ring_bytes / kSwitchRingDivisor, getpagesize());
    perf_event_attr switches = ring_event(PERF_COUNT_SW_DUMMY, switch_bytes);
    switches.context_switch = 1;

    for (const int cpu : cpus)
      if (!open_stream(samples, cpu, ring_bytes) || !open_stream(switches, cpu, switch_bytes)) return false;
    if (streams_.empty()) throw Error("no CPU can be sampled: is /proc mounted?");
    return true;
  }

  bool open_stream(const perf_event_attr& attr, int cpu, size_t ring_bytes) {
    Fd event = open_event(attr, pid_, cpu);
    if (!event && errno == ENODEV) return true;  // The CPU is offline; the audit shows it if that changes.
    if (!event) throw_system_error(fmt::format("cannot open a sampling event on CPU {}", cpu));
    const size_t page = getpagesize();
    void* address = mmap(nullptr, page + ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
    if (address == MAP_FAILED && (errno == EPERM || errno == ENOMEM)) return false;
    if (address == MAP_FAILED) throw_system_error("cannot map the kernel's buffer");
    streams_.push_back({.event = std::move(event),
                        .mapping = {address, Unmap{page + ring_bytes}},
                        .ring = {static_cast<perf_event_mmap_page*>(address),
                                 {static_cast<const char*>(address) + page, ring_bytes}},
                        .source = {static_cast<uint16_t>(cpu), period()},
                        .is_switches = attr.context_switch != 0,
                        .last_time = now()});
    return true;
  }

  /// Zero for an unknown `count`.
  void report_loss(Stream& stream, uint64_t count, Nanos until, SampleSink& sink) const {
    stream.lost += count;
    // Not every lost record was a sample, and one CPU cannot have used more time than has passed.
    const Nanos cpu =
        std::clamp<Nanos>(until - stream.last_time + period(), 0, static_cast<Nanos>(count) * period());
    sink.on_loss({stream.is_switches ? Cause::switches_lost : Cause::kernel_lost, count,
                  stream.is_switches ? 0 : cpu, stream.last_time, until});
  }

  /// Finds the stream's next record up to `until`. If there is none because the ring filled up,
  /// the sink learns that now, and not only when the kernel gets to say so.
  bool advance(Stream& stream, Nanos until, SampleSink& sink) {
    stream.next = stream.ring.front();
    stream.next_time = record_time(stream.next);
    if (!stream.next.empty()) return stream.next_time <= until;
    const bool corrupt = stream.ring.take_corruption();
    if (corrupt) report_loss(stream, 0, now(), sink);
    if (corrupt ||
        stream.ring.free_bytes() < (stream.is_switches ? kSwitchRecordRoom : kLargestHistoryRecord))
      note_gap(stream, sink);
    return false;
  }

  void note_gap(const Stream& stream, SampleSink& sink) {
    if (stream.is_switches) {
      switch_gap_ = true;
      sink.on_switches_known(stream.last_time, false);
    } else {
      sink.on_history_lost();
    }
  }

  void drain_until(Nanos until, SampleSink& sink) {
    const auto later = [](const Stream* a, const Stream* b) { return a->next_time > b->next_time; };
    if (std::exchange(switch_gap_, false)) sink.on_switches_known(drained_until_, true);
    drained_until_ = until;
    for (Stream& stream : streams_) {
      stream.ring.refresh();
      stream.was_full |= !stream.is_switches && stream.ring.free_bytes() < window_ + kSampleOverhead;
      if (advance(stream, until, sink)) heap_.push_back(&stream);
    }
    std::ranges::make_heap(heap_, later);
    while (!heap_.empty()) {
      std::ranges::pop_heap(heap_, later);
      Stream& stream = *heap_.back();
      const ParsedRecord parsed = dispatch_record(stream.next, stream.source, sink);
      if (parsed.malformed || parsed.lost != 0) {
        report_loss(stream, parsed.lost, std::max(stream.next_time, stream.last_time), sink);
        note_gap(stream, sink);
      }
      stream.last_time = std::max(stream.last_time, stream.next_time);
      stream.ring.pop();
      if (advance(stream, until, sink))
        std::ranges::push_heap(heap_, later);
      else
        heap_.pop_back();
    }
  }

  uint32_t pid_;
  uint64_t rate_;
  Fd clock_;
  bool with_kernel_ = false;
  bool counts_lost_ = false;
  size_t window_ = 0;
  std::vector<Stream> streams_;
  std::vector<Stream*> heap_;
  bool switch_gap_ = false;
  Nanos drained_until_ = 0;
};

}  // namespace

std::unique_ptr<Sampler> make_perf_sampler(const SamplerSettings& settings, uint32_t pid) {
  return std::make_unique<PerfSampler>(settings, pid);
}

}  // namespace candor
