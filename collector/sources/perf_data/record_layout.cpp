#include "collector/sources/perf_data/record_layout.h"

#include <sys/sysmacros.h>

#include <bit>

#include "schemas/base/fields.h"

namespace candor::perf_data {
namespace {

constexpr size_t kWord = sizeof(uint64_t);
constexpr uint64_t kLatestTime = uint64_t{1} << 62;  // Past the year 2100, also on CLOCK_REALTIME

constexpr uint64_t kTrailerFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                    PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

/// Each of these fields is one word, so the bytes that some of them take follow from their bits.
size_t bytes_of(uint64_t fields) { return std::popcount(fields) * kWord; }

/// Reads `body` with the layout of `event`, and also returns the event id that it finds.
std::optional<Origin> read_as(const Event& event, bool is_sample, std::string_view body, uint64_t& id) {
  Origin origin{.body = body};
  uint64_t fields = event.attributes.sample_type;
  if (!is_sample) {
    fields = event.attributes.sample_id_all ? fields & kTrailerFields : 0;
    if (bytes_of(fields) > body.size()) return std::nullopt;
    origin.body.remove_suffix(bytes_of(fields));
    body.remove_prefix(origin.body.size());
  }

  Fields in(body);
  uint64_t time = 0;
  if (is_sample && (fields & PERF_SAMPLE_IDENTIFIER)) id = in.take_word();
  if (fields & PERF_SAMPLE_IP) origin.ip = in.take_word();
  if (fields & PERF_SAMPLE_TID) origin.task = in.take<TaskId>();
  if (fields & PERF_SAMPLE_TIME) time = in.take_word();
  if (fields & PERF_SAMPLE_ADDR) in.take_word();
  if (fields & PERF_SAMPLE_ID) id = in.take_word();
  if (fields & PERF_SAMPLE_STREAM_ID) in.take_word();
  if (fields & PERF_SAMPLE_CPU) origin.cpu = static_cast<uint32_t>(in.take_word());
  if (!is_sample && (fields & PERF_SAMPLE_IDENTIFIER)) id = in.take_word();
  if (time == UINT64_MAX) time = 0;  // Both mean "none".
  if (in.overrun() || time > kLatestTime) return std::nullopt;
  origin.time = static_cast<Nanos>(time);
  if (is_sample) origin.body = in.rest();
  return origin;
}

CounterReadings take_readings(Fields& in, uint64_t format) {
  const size_t time_bytes =
      bytes_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
  size_t entry_bytes = kWord + bytes_of(format & (PERF_FORMAT_ID | kReadLostCount));
  size_t id_offset = kWord;
  uint64_t count = 1;
  if (format & PERF_FORMAT_GROUP) {  // The times come once, before the entries.
    count = in.take_word();
    in.take_bytes(time_bytes);
  } else {  // The times lie between the count and the id.
    entry_bytes += time_bytes;
    id_offset += time_bytes;
  }
  const std::string_view entries = in.take_array(count, entry_bytes);
  return (format & PERF_FORMAT_ID) ? CounterReadings(entries, entry_bytes, id_offset) : CounterReadings();
}

void skip_branches(Fields& in, uint64_t branch_type) {
  constexpr size_t kBranchBytes = 3 * kWord;  // From, to, flags
  const uint64_t count = in.take_word();
  if (branch_type & kBranchHardwareIndex) in.take_word();
  in.take_array(count, kBranchBytes);
  if (branch_type & kBranchCounters) in.take_array(count, kWord);
}

}  // namespace

std::optional<Origin> read_origin(std::string_view record, const Header& header) {
  if (header.events.empty()) return std::nullopt;
  Fields in(record);
  const bool is_sample = in.take<perf_event_header>().type == PERF_RECORD_SAMPLE;
  const std::string_view body = in.rest();
  const Event& first = header.events.front();
  uint64_t id = 0;
  if (header.events.size() == 1) return read_as(first, is_sample, body, id);

  // perf sees to it that all events have their id in the same place, so the first one's layout finds it.
  if (!first.samples_have(PERF_SAMPLE_IDENTIFIER))
    read_as(first, is_sample, body, id);
  else if (is_sample)
    id = in.take_word();
  else if (first.attributes.sample_id_all && body.size() >= kWord)
    id = Fields(body.substr(body.size() - kWord)).take_word();

  // The records that the tools make up have no valid id, and the layout of the first event.
  const std::optional<size_t> event = header.event_with_id(id);
  if (!event && is_sample) return std::nullopt;
  std::optional<Origin> origin = read_as(header.events[event.value_or(0)], is_sample, body, id);
  if (origin) origin->event = event.value_or(0);
  return origin;
}

CounterReadings::Reading CounterReadings::operator[](size_t position) const {
  const std::string_view entry = entries_.substr(position * entry_bytes_);
  return {.count = Fields(entry).take_word(), .id = Fields(entry.substr(id_offset_)).take_word()};
}

std::optional<SampleBody> read_sample_body(std::string_view body, const Event& event) {
  const perf_event_attr& attributes = event.attributes;
  Fields in(body);
  SampleBody sample;
  sample.period = event.samples_have(PERF_SAMPLE_PERIOD) ? in.take_word() : nominal_period(event);
  if (event.samples_have(PERF_SAMPLE_READ)) sample.readings = take_readings(in, attributes.read_format);
  if (event.samples_have(PERF_SAMPLE_CALLCHAIN)) sample.call_chain = in.take_array(in.take_word(), kWord);
  if (event.samples_have(PERF_SAMPLE_RAW)) in.take_bytes(in.take<uint32_t>());
  if (event.samples_have(PERF_SAMPLE_BRANCH_STACK)) skip_branches(in, attributes.branch_sample_type);
  if (event.samples_have(PERF_SAMPLE_REGS_USER)) sample.register_abi = in.take_word();
  if (sample.register_abi != PERF_SAMPLE_REGS_ABI_NONE)
    sample.registers = in.take_bytes(bytes_of(attributes.sample_regs_user));
  if (const uint64_t reserved = event.samples_have(PERF_SAMPLE_STACK_USER) ? in.take_word() : 0) {
    sample.stack = in.take_bytes(reserved);
    const uint64_t copied = in.take_word();
    if (copied > reserved) return std::nullopt;
    sample.stack = sample.stack.substr(0, copied);
  }
  if (in.overrun()) return std::nullopt;
  return sample;
}

std::optional<MappingEvent> read_mapping(std::string_view record) {
  Fields in(record);
  const auto head = in.take<perf_event_header>();
  MappingEvent mapping;
  mapping.pid = in.take<uint32_t>();
  mapping.tid = in.take<uint32_t>();
  mapping.start = in.take_word();
  mapping.size = in.take_word();
  mapping.offset = in.take_word();
  if (head.type == PERF_RECORD_MMAP2) {
    if (head.misc & kMiscMappingHasBuildId) {
      const auto id_bytes = in.take<uint8_t>();
      in.take_bytes(3);  // Padding
      mapping.build_id = in.take_bytes(kMaxBuildIdBytes).substr(0, id_bytes);
    } else {
      const auto major_number = in.take<uint32_t>();
      mapping.device = makedev(major_number, in.take<uint32_t>());
      mapping.inode = in.take_word();
      mapping.generation = in.take_word();
    }
    in.take_word();  // Protection and flags
  }
  mapping.path = in.text();
  if (in.overrun()) return std::nullopt;
  return mapping;
}

uint64_t nominal_period(const Event& event) {
  const perf_event_attr& attributes = event.attributes;
  if (!attributes.freq) return attributes.sample_period;
  // The kernel gives a clock a fixed period. That of any other event varies.
  return is_clock(event) && attributes.sample_freq > 0 ? kSecond / attributes.sample_freq : 1;
}

bool is_clock(const Event& event) {
  const uint64_t config = event.attributes.config;
  return event.attributes.type == PERF_TYPE_SOFTWARE &&
         (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}

}  // namespace candor::perf_data
