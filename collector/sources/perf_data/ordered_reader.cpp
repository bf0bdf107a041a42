#include "collector/sources/perf_data/ordered_reader.h"

#include <algorithm>
#include <tuple>

#include "collector/sources/perf_data/record_layout.h"
#include "schemas/base/error.h"
#include "schemas/base/fields.h"

namespace candor::perf_data {
namespace {

bool is_later(const OrderedReader::Record& a, const OrderedReader::Record& b) {
  return std::tie(a.time, a.sequence) > std::tie(b.time, b.sequence);
}

size_t memory_of(const OrderedReader::Record& record) { return sizeof record + record.bytes.size(); }

bool is_used(uint32_t type) {
  constexpr uint32_t kUsed[] = {PERF_RECORD_SAMPLE, PERF_RECORD_MMAP,         PERF_RECORD_MMAP2,
                                PERF_RECORD_COMM,   PERF_RECORD_FORK,         PERF_RECORD_EXIT,
                                PERF_RECORD_LOST,   PERF_RECORD_LOST_SAMPLES, PERF_RECORD_THROTTLE};
  return std::ranges::count(kUsed, type) > 0;
}

}  // namespace

OrderedReader::OrderedReader(Input input, size_t heap_bytes)
    : input_(std::move(input)), problems_{.damage = input_.damage}, heap_limit_(heap_bytes) {
  for (RecordStream& records : input_.streams) streams_.push_back({std::move(records)});
  while (!streams_.empty() && !is_full() && (samples_ == 0 || released_until_ == 0)) read_record();
  for (const Record& record : heap_)
    if (record.time != 0 && (start_time_ == 0 || record.time < start_time_)) start_time_ = record.time;
}

std::optional<OrderedReader::Record> OrderedReader::next() {
  const auto oldest_is_released = [this] { return !heap_.empty() && heap_.front().time <= released_until_; };
  while (!streams_.empty() && !is_full() && !oldest_is_released()) read_record();
  if (heap_.empty()) return std::nullopt;
  if (is_full()) forced_until_ = std::max(forced_until_, heap_.front().time);

  std::ranges::pop_heap(heap_, is_later);
  Record record = std::move(heap_.back());
  heap_.pop_back();
  heap_bytes_ -= memory_of(record);
  return record;
}

/// Reads from the stream that is furthest behind.
void OrderedReader::read_record() {
  const auto stream = std::ranges::min_element(streams_, {}, &Stream::newest);
  std::string_view record;
  try {
    record = stream->records.next();
  } catch (const Error& error) {
    problems_.damage = error.what();
  }
  if (record.empty()) {
    streams_.erase(stream);
    // A pipe has no size to check, but perf ends it with a whole round.
    const bool inside_round = input_.pipe_format && rounds_ > 0 && samples_ > samples_in_rounds_;
    if (inside_round && problems_.damage.empty())
      problems_.damage = "the input ends before perf had finished";
  } else if (Fields(record).take<perf_event_header>().type >= kFirstToolRecord) {
    take_tool_record(record);
  } else {
    take_kernel_record(record, *stream);
  }
}

void OrderedReader::take_tool_record(std::string_view record) {
  Header& header = input_.header;
  Fields in(record);
  switch (in.take<perf_event_header>().type) {
    case kAttributeRecord: {
      Fields start(in.rest());
      start.take<uint32_t>();  // The event's type
      const std::string_view attributes = in.take_bytes(start.take<uint32_t>());
      // The events are described before any sample, and must not change once they are in use.
      if (in.overrun() || samples_ > 0)
        ++problems_.malformed;
      else
        header.add_event(attributes, in.rest());
      break;
    }
    case kFeatureRecord: {
      const uint64_t feature = in.take_word();
      header.add_feature(feature, in.rest());
      break;
    }
    case kBuildIdRecord: header.add_build_ids(record); break;
    case kSimpleperfEventIdRecord:
      for (uint64_t count = in.take_word(); count > 0 && in.has_more(); --count) {
        const uint64_t event = in.take_word();
        header.add_event_id(event, in.take_word());
      }
      break;
    case kAuxTraceInfoRecord:
    case kAuxTraceRecord:
      has_aux_trace_ = true;
      problems_.unread.insert("an AUX trace (Intel PT, Arm SPE or CoreSight)");
      break;
    case kFinishedRoundRecord:
      if (input_.streams.size() > 1) break;  // It says nothing about the other streams.
      ++rounds_;
      samples_in_rounds_ = samples_;
      released_until_ = std::exchange(newest_of_last_round_, newest_);
      break;
    default: break;
  }
}

void OrderedReader::take_kernel_record(std::string_view record, Stream& stream) {
  const auto head = Fields(record).take<perf_event_header>();
  if (head.type == kDeferredCallChainRecord) problems_.unread.insert("deferred call chains");
  if (!is_used(head.type)) return;
  const bool is_mapping = head.type == PERF_RECORD_MMAP || head.type == PERF_RECORD_MMAP2;
  const unsigned mode = head.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  if (is_mapping && mode == PERF_RECORD_MISC_KERNEL) return note_kernel_mapping(record);

  const std::optional<Origin> origin = read_origin(record, header());
  if (!origin) {
    ++problems_.malformed;
    return;
  }
  samples_ += head.type == PERF_RECORD_SAMPLE;
  if (origin->time != 0 && origin->time < forced_until_) ++problems_.misplaced;
  stream.newest = std::max(stream.newest, origin->time);
  newest_ = std::max(newest_, origin->time);

  heap_.push_back({origin->time, sequence_++, std::string(record)});
  heap_bytes_ += memory_of(heap_.back());
  std::ranges::push_heap(heap_, is_later);
}

/// perf names the kernel's mapping after a symbol, as in `[kernel.kallsyms]_text`, and gives that symbol's
/// address in place of an offset.
void OrderedReader::note_kernel_mapping(std::string_view record) {
  const std::optional<MappingEvent> mapping = read_mapping(record);
  if (!mapping || !mapping->path.starts_with(kKernelName)) return;
  input_.header.kernel_anchor = {std::string(mapping->path.substr(kKernelName.size())), mapping->offset};
  if (!mapping->build_id.empty()) input_.header.set_build_id(kKernelName, mapping->build_id);
}

}  // namespace candor::perf_data
