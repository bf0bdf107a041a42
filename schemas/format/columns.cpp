#include "schemas/format/columns.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "schemas/base/error.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

// Over two years, and small enough that no arithmetic on a few such times overflows.
constexpr uint64_t kMaxTime = uint64_t{1} << 56;
constexpr uint64_t kMaxMicros = kMaxTime / kMicrosecond;

// The column of flags is kind + kFramePointersFlag + kStackEndUnit * end.
constexpr unsigned kFramePointersFlag = 8;
constexpr unsigned kStackEndUnit = 16;
constexpr size_t kFixedSampleColumns = 10;
constexpr size_t kGpuColumns = 13;
constexpr uint32_t GpuSpan::* kGpuIds[] = {&GpuSpan::name,   &GpuSpan::device, &GpuSpan::stream,
                                           &GpuSpan::thread, &GpuSpan::stack,  &GpuSpan::region};

/// Zigzag coding gives small differences of either sign small numbers: 0, -1, 1, -2 become 0, 1, 2, 3.
uint64_t to_zigzag(uint64_t difference) {
  const uint64_t sign_mask = 0 - (difference >> 63);
  return (difference << 1) ^ sign_mask;
}

uint64_t from_zigzag(uint64_t zigzag) {
  const uint64_t sign_mask = 0 - (zigzag & 1);
  return (zigzag >> 1) ^ sign_mask;
}

class Writer {
 public:
  explicit Writer(size_t rows) { put(rows); }

  [[gnu::always_inline]] void put(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }
  /// Writes the difference from `previous`, which becomes `value`.
  [[gnu::always_inline]] void put_delta(uint64_t value, uint64_t& previous) {
    put(to_zigzag(value - previous));
    previous = value;
  }
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

uint64_t at_most(uint64_t value, uint64_t limit) {
  if (value > limit) throw Error("a stored value is out of range");
  return value;
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  /// Every row takes a byte in each column, so a false count is refused before anything is allocated.
  size_t rows(size_t columns) {
    return rest_.empty() ? 0 : get(std::min(kMaxTableRows, rest_.size() / columns));
  }
  [[gnu::always_inline]] uint64_t get(uint64_t limit = UINT64_MAX) {
    // Most values take one byte.
    const bool is_one_byte = !rest_.empty() && static_cast<uint8_t>(rest_.front()) < 0x80;
    return at_most(is_one_byte ? take_byte() : take_varint(), limit);
  }
  uint64_t get_delta(uint64_t& previous, uint64_t limit = UINT64_MAX) {
    previous += from_zigzag(get());
    return at_most(previous, limit);
  }
  bool at_end() const { return rest_.empty(); }
  Nanos get_time() { return static_cast<Nanos>(get(kMaxTime)); }

 private:
  uint8_t take_byte() {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }
  uint64_t take_varint() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const uint8_t byte = take_byte();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    throw Error("a stored column is cut short");
  }

  std::string_view rest_;
};

}  // namespace

std::string encode_locations(std::span<const Location> locations) {
  Writer out(locations.size());
  for (const Location& location : locations) out.put(location.module);
  std::unordered_map<uint32_t, uint64_t> previous;
  for (const Location& location : locations) out.put_delta(location.address, previous[location.module]);
  if (std::ranges::any_of(locations, &Location::python_function))
    for (const Location& location : locations) out.put(location.python_function);
  return out.take();
}

std::vector<Location> decode_locations(std::string_view bytes) {
  Reader in(bytes);
  std::vector<Location> locations(in.rows(2));
  for (Location& location : locations) location.module = in.get(kMaxTableRows);
  std::unordered_map<uint32_t, uint64_t> previous;
  for (Location& location : locations) location.address = in.get_delta(previous[location.module]);
  if (in.at_end()) return locations;
  for (Location& location : locations) location.python_function = in.get(kMaxTableRows);
  return locations;
}

std::string encode_nodes(std::span<const StackNode> nodes, uint32_t first_node, uint32_t first_location) {
  Writer out(nodes.size());
  for (const StackNode& node : nodes) out.put(first_node++ - node.parent);
  for (const StackNode& node : nodes) {
    const bool is_new = node.location == first_location;
    out.put(is_new ? 0 : node.location);
    first_location += is_new;
  }
  return out.take();
}

std::vector<StackNode> decode_nodes(std::string_view bytes, uint32_t first_node, uint32_t first_location) {
  Reader in(bytes);
  std::vector<StackNode> nodes(in.rows(2));
  for (StackNode& node : nodes) {
    const uint64_t distance_to_parent = in.get(first_node);
    node.parent = at_most(first_node - distance_to_parent, first_node - 1);
    ++first_node;
  }
  for (StackNode& node : nodes) {
    node.location = in.get(kMaxTableRows);
    if (node.location == 0) node.location = first_location++;
  }
  return nodes;
}

std::string encode_samples(const Events& events) {
  const std::vector<Sample>& samples = events.samples;
  Writer out(samples.size());
  for (uint64_t previous = 0; const Sample& sample : samples) out.put_delta(sample.thread, previous);
  for (uint64_t time = 0, step = 0; const Sample& sample : samples) {
    const uint64_t micros = sample.time / kMicrosecond;
    out.put_delta(micros - std::exchange(time, micros), step);
  }
  for (uint64_t previous = 0; const Sample& sample : samples)
    out.put_delta(is_marker(sample.kind) ? sample.marker_name : sample.stack, previous);
  for (uint64_t previous = 0; const Sample& sample : samples) out.put_delta(sample.weight, previous);
  for (const Sample& sample : samples) out.put(sample.preempted / kMicrosecond);
  for (const Sample& sample : samples) out.put(sample.cpu);
  for (const Sample& sample : samples) out.put(sample.runnable);
  for (const Sample& sample : samples) {
    const auto kind = static_cast<unsigned>(sample.kind);
    const auto end = static_cast<unsigned>(sample.end);
    out.put(kind + (sample.frame_pointers ? kFramePointersFlag : 0) + kStackEndUnit * end);
  }
  for (uint64_t previous = 0; const Sample& sample : samples) out.put_delta(sample.region, previous);
  for (uint64_t previous = 0; const Sample& sample : samples) out.put_delta(sample.value, previous);
  for (size_t counter = 0; counter < events.counter_count; ++counter)
    for (uint64_t previous = 0, i = 0; i < samples.size(); ++i)
      out.put_delta(events.counters_of(i)[counter], previous);
  for (const Sample& sample : samples)
    out.put(sample.blocked == kUnknownTime ? 0 : sample.blocked / kMicrosecond + 1);
  return out.take();
}

Events decode_samples(std::string_view bytes, size_t counter_count) {
  Reader in(bytes);
  Events events{.counter_count = at_most(counter_count, kMaxCounters)};
  std::vector<Sample>& samples = events.samples;
  samples.resize(in.rows(kFixedSampleColumns + counter_count));
  for (uint64_t previous = 0; Sample & sample : samples)
    sample.thread = in.get_delta(previous, kMaxTableRows);
  for (uint64_t time = 0, step = 0; Sample & sample : samples) {
    time += in.get_delta(step);
    sample.time = static_cast<Nanos>(at_most(time, kMaxMicros)) * kMicrosecond;
  }
  for (uint64_t previous = 0; Sample & sample : samples) sample.stack = in.get_delta(previous, kMaxTableRows);
  // Limiting their sum keeps every total of a block in range.
  for (uint64_t previous = 0, room = kMaxTime; Sample & sample : samples) {
    room -= in.get_delta(previous, room);
    sample.weight = static_cast<Nanos>(previous);
  }
  for (Sample& sample : samples) sample.preempted = static_cast<Nanos>(in.get(kMaxMicros)) * kMicrosecond;
  for (Sample& sample : samples) sample.cpu = in.get(UINT16_MAX);
  for (Sample& sample : samples) sample.runnable = in.get(UINT16_MAX);
  for (Sample& sample : samples) {
    const uint64_t flags = in.get();
    sample.kind = static_cast<SampleKind>(
        at_most(flags % kFramePointersFlag, static_cast<unsigned>(SampleKind::lock_blame)));
    sample.frame_pointers = (flags & kFramePointersFlag) != 0;
    sample.end = static_cast<StackEnd>(at_most(flags / kStackEndUnit, std::size(kStackEnds) - 1));
    if (is_marker(sample.kind)) sample.marker_name = std::exchange(sample.stack, 0);
  }
  for (uint64_t previous = 0; Sample & sample : samples)
    sample.region = in.get_delta(previous, kMaxTableRows);
  for (uint64_t previous = 0; Sample & sample : samples) sample.value = in.get_delta(previous);
  events.counters.resize(samples.size() * counter_count);
  for (size_t counter = 0; counter < counter_count; ++counter)
    for (uint64_t previous = 0, i = 0; i < samples.size(); ++i)
      events.counters[i * counter_count + counter] = in.get_delta(previous);
  if (in.at_end()) return events;
  for (Sample& sample : samples) {
    const auto stored = static_cast<Nanos>(in.get(kMaxMicros));
    sample.blocked = stored == 0 ? kUnknownTime : (stored - 1) * kMicrosecond;
  }
  return events;
}

std::string encode_symbols(std::span<const Symbol> symbols) {
  Writer out(symbols.size());
  for (const Symbol& symbol : symbols) out.put(symbol.size);
  for (uint64_t previous = 0; const Symbol& symbol : symbols) {
    out.put_delta(symbol.start, previous);
    previous += symbol.size;
  }
  for (const Symbol& symbol : symbols) out.put(symbol.name.size());
  return out.take();
}

std::vector<Symbol> decode_symbols(std::string_view bytes, std::string_view text) {
  Reader in(bytes);
  std::vector<Symbol> symbols(in.rows(3));
  for (Symbol& symbol : symbols) symbol.size = in.get();
  for (uint64_t previous = 0; Symbol & symbol : symbols) {
    symbol.start = in.get_delta(previous);
    previous += symbol.size;
  }
  for (Symbol& symbol : symbols) {
    symbol.name = text.substr(0, in.get(text.size()));
    text.remove_prefix(symbol.name.size());
  }
  return symbols;
}

std::string encode_ticks(std::span<const Tick> ticks) {
  Writer out(ticks.size());
  for (const Tick& tick : ticks) out.put(tick.start);
  for (const Tick& tick : ticks) out.put(tick.end - tick.start);
  for (const auto field : {&Tick::cpu, &Tick::busy, &Tick::brief})
    for (const Tick& tick : ticks) out.put(tick.*field);
  return out.take();
}

std::vector<Tick> decode_ticks(std::string_view bytes) {
  Reader in(bytes);
  std::vector<Tick> ticks(in.rows(5));
  for (Tick& tick : ticks) tick.start = in.get_time();
  for (Tick& tick : ticks) tick.end = tick.start + in.get_time();
  for (const auto field : {&Tick::cpu, &Tick::busy, &Tick::brief})
    for (Tick& tick : ticks) tick.*field = in.get_time();
  return ticks;
}

std::string encode_memory(std::span<const MemoryReading> readings) {
  Writer out(readings.size());
  for (uint64_t previous = 0; const MemoryReading& row : readings)
    out.put_delta(row.time / kMicrosecond, previous);
  for (uint64_t previous = 0; const MemoryReading& row : readings) out.put_delta(row.thread, previous);
  for (const auto field : {&MemoryReading::resident, &MemoryReading::peak})
    for (uint64_t previous = 0; const MemoryReading& row : readings)
      out.put_delta(row.*field / kKiB, previous);
  return out.take();
}

std::vector<MemoryReading> decode_memory(std::string_view bytes) {
  constexpr uint64_t kMostKiB = uint64_t{1} << 40;
  Reader in(bytes);
  std::vector<MemoryReading> readings(in.rows(4));
  for (uint64_t previous = 0; MemoryReading & row : readings)
    row.time = static_cast<Nanos>(in.get_delta(previous, kMaxMicros)) * kMicrosecond;
  for (uint64_t previous = 0; MemoryReading & row : readings)
    row.thread = in.get_delta(previous, kMaxTableRows);
  for (const auto field : {&MemoryReading::resident, &MemoryReading::peak})
    for (uint64_t previous = 0; MemoryReading & row : readings)
      row.*field = in.get_delta(previous, kMostKiB) * kKiB;
  return readings;
}

std::string encode_gpu_spans(std::span<const GpuSpan> spans) {
  Writer out(spans.size());
  for (uint64_t previous = 0; const GpuSpan& span : spans) out.put_delta(span.start, previous);
  for (const GpuSpan& span : spans) out.put(span.length);
  for (const GpuSpan& span : spans) out.put(span.start - span.launched);
  for (const GpuSpan& span : spans) out.put(span.total - span.length);
  for (const GpuSpan& span : spans) out.put(span.count);
  for (const GpuSpan& span : spans) out.put(span.bytes);
  for (const auto field : kGpuIds)
    for (uint64_t previous = 0; const GpuSpan& span : spans) out.put_delta(span.*field, previous);
  for (const GpuSpan& span : spans)
    out.put(static_cast<unsigned>(span.kind) + kStackEndUnit * static_cast<unsigned>(span.end));
  return out.take();
}

std::vector<GpuSpan> decode_gpu_spans(std::string_view bytes) {
  Reader in(bytes);
  std::vector<GpuSpan> spans(in.rows(kGpuColumns));
  for (uint64_t previous = 0; GpuSpan & span : spans)
    span.start = static_cast<Nanos>(in.get_delta(previous, kMaxTime));
  for (GpuSpan& span : spans) span.length = in.get_time();
  for (GpuSpan& span : spans) span.launched = span.start - static_cast<Nanos>(in.get(span.start));
  // Limiting their sums keeps every total of a block in range.
  for (uint64_t room = kMaxTime; GpuSpan & span : spans) {
    span.total = span.length + in.get_time();
    room -= at_most(span.total, room);
  }
  for (const auto field : {&GpuSpan::count, &GpuSpan::bytes})
    for (uint64_t room = kMaxTime; GpuSpan & span : spans) {
      span.*field = in.get(room);
      room -= span.*field;
    }
  for (const auto field : kGpuIds)
    for (uint64_t previous = 0; GpuSpan & span : spans) span.*field = in.get_delta(previous, UINT32_MAX);
  for (GpuSpan& span : spans) {
    const uint64_t flags = in.get();
    span.kind = static_cast<GpuKind>(at_most(flags % kStackEndUnit, std::size(kGpuKindNames) - 1));
    span.end = static_cast<StackEnd>(at_most(flags / kStackEndUnit, std::size(kStackEnds) - 1));
  }
  return spans;
}

}  // namespace candor
