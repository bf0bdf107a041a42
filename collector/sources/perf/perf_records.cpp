#include "collector/sources/perf/perf_records.h"

#include <sys/sysmacros.h>

#include <cstring>

namespace candor {
namespace {

constexpr size_t kCommonBytes = 16;  // kRecordFields

/// Reading past the end gives zeros, and makes the record `overrun`.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T take() {
    T value{};
    const std::string_view bytes = take_bytes(sizeof value);
    if (!overrun) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
  std::string_view take_bytes(uint64_t count) {
    overrun |= count > rest_.size();
    if (overrun) return {};
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }
  std::span<const uint64_t> take_words(uint64_t count) {
    const std::string_view bytes = take_bytes(std::min<uint64_t>(count, UINT16_MAX) * sizeof(uint64_t));
    return {reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / sizeof(uint64_t)};
  }
  std::string_view text() const { return rest_.substr(0, rest_.find('\0')); }

  bool overrun = false;

 private:
  std::string_view rest_;
};

void take_counters(Fields& in, RecordSource& source, RawSample& sample) {
  RecordSource::Counts counts{source.period};
  if (source.reads_group) {
    in.overrun |= in.take<uint64_t>() != source.counter_count;
    in.take<uint64_t>();  // The time that the group has run
    RecordSource::Counts& last = source.last_read[sample.task.tid];
    for (size_t i = 0; i < source.counter_count && !in.overrun; ++i) {
      const auto count = in.take<uint64_t>();
      if (source.counts_lost) in.take<uint64_t>();
      counts[i] = count >= last[i] ? count - last[i] : count;  // Lower: a new thread has the id.
      last[i] = count;
    }
  }
  for (size_t i = 0; i < source.counter_count; ++i)
    source.sampled[i] += sample.counters[source.first_counter + i] = counts[i];
}

bool dispatch_sample(Fields in, RecordSource& source, EventSink& sink) {
  RawSample sample{.cpu = source.cpu, .kind = source.kind};
  if (source.kind == SampleKind::cpu) sample.weight = static_cast<Nanos>(source.period);
  sample.task = in.take<TaskId>();
  sample.time = in.take<Nanos>();
  take_counters(in, source, sample);

  // Markers in the chain separate kernel from user addresses; we asked for the former only.
  auto chain = in.take_words(in.take<uint64_t>());
  if (!chain.empty() && chain.front() == PERF_CONTEXT_KERNEL) {
    chain = chain.subspan(1);
    const auto end =
        std::ranges::find_if(chain, [](uint64_t address) { return address >= PERF_CONTEXT_MAX; });
    sample.kernel_frames = chain.first(std::min<size_t>(end - chain.begin(), kMaxKernelFrames));
  }

  const auto abi = in.take<uint64_t>();
  if (abi != PERF_SAMPLE_REGS_ABI_NONE)
    for (const uint8_t number : arch::kPerfRegisters) sample.registers.set(number, in.take<uint64_t>());
  sample.foreign_abi = abi == PERF_SAMPLE_REGS_ABI_32;

  if (const auto reserved = in.take<uint64_t>(); reserved != 0) {
    sample.stack = in.take_bytes(reserved);
    const auto copied = in.take<uint64_t>();
    if (copied > reserved) return false;
    sample.stack = sample.stack.substr(0, copied);
  }
  if (in.overrun) return false;
  sink.on_sample(sample);
  return true;
}

bool dispatch_mapping(Fields in, Nanos time, EventSink& sink) {
  struct Body {
    TaskId task;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
  };
  const auto body = in.take<Body>();
  if (in.overrun) return false;
  sink.on_mapping({time, body.task.pid, body.task.tid, body.start, body.size, body.offset,
                   makedev(body.major, body.minor), body.inode, in.text()});
  return true;
}

ParsedRecord dispatch_task(Fields in, bool is_fork, Nanos time, EventSink& sink) {
  struct Body {
    uint32_t pid, parent_pid, tid, parent_tid;
  };
  const auto body = in.take<Body>();
  if (in.overrun) return {.malformed = true};
  if (is_fork)
    sink.on_fork(time, {body.parent_pid, body.parent_tid}, {body.pid, body.tid});
  else
    sink.on_exit(time, {body.pid, body.tid});
  return {.ended_thread = is_fork ? 0 : body.tid};
}

}  // namespace

Nanos record_time(std::string_view record) {
  if (record.size() < sizeof(perf_event_header) + kCommonBytes) return 0;
  const bool is_sample = Fields(record).take<perf_event_header>().type == PERF_RECORD_SAMPLE;
  return Fields(record.substr(is_sample ? sizeof(perf_event_header) + sizeof(TaskId)
                                        : record.size() - sizeof(Nanos)))
      .take<Nanos>();
}

ParsedRecord dispatch_record(std::string_view record, RecordSource& source, EventSink& sink) {
  if (record.size() < sizeof(perf_event_header) + kCommonBytes) return {.malformed = true};
  const auto header = Fields(record).take<perf_event_header>();
  record.remove_prefix(sizeof header);
  if (header.type == PERF_RECORD_SAMPLE) return {.malformed = !dispatch_sample(Fields(record), source, sink)};

  Fields in(record.substr(0, record.size() - kCommonBytes));
  Fields common(record.substr(record.size() - kCommonBytes));
  const auto task = common.take<TaskId>();
  const auto time = common.take<Nanos>();
  switch (header.type) {
    case PERF_RECORD_SWITCH:
      sink.on_switch(time, task,
                     !(header.misc & PERF_RECORD_MISC_SWITCH_OUT)        ? Switch::in
                     : header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? Switch::preempted
                                                                         : Switch::blocked);
      return {};
    case PERF_RECORD_MMAP2: return {.malformed = !dispatch_mapping(in, time, sink)};
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: return dispatch_task(in, header.type == PERF_RECORD_FORK, time, sink);
    case PERF_RECORD_COMM: {
      const auto renamed = in.take<TaskId>();
      if (!in.overrun) sink.on_name(time, renamed, in.text(), header.misc & PERF_RECORD_MISC_COMM_EXEC);
      return {.malformed = in.overrun};
    }
    case PERF_RECORD_THROTTLE: sink.on_loss({Cause::throttled, 1, 0, time, time}); return {};
    case PERF_RECORD_LOST: in.take<uint64_t>(); [[fallthrough]];  // The event's id
    case PERF_RECORD_LOST_SAMPLES: {
      const auto lost = in.take<uint64_t>();
      return {in.overrun, lost};
    }
    default: return {};
  }
}

}  // namespace candor
