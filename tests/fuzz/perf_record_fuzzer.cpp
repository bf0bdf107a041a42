// Fuzzes the ring reader and the record parser: the input is a ring's contents.
#include <algorithm>
#include <cstring>

#include "collector/sources/perf/perf_records.h"
#include "collector/sources/perf/perf_ring.h"
#include "tests/support/null_sink.h"

namespace candor {
namespace {

/// Reads all that it is given, so that the sanitizer sees a span that reaches too far.
struct ReadingSink : testing::NullSink {
  void on_sample(const RawSample& sample) override {
    hash = hash_bytes(std::string(sample.stack), hash);
    for (const uint64_t frame : sample.kernel_frames) hash ^= frame;
  }
  void on_mapping(const MappingEvent& mapping) override {
    hash = hash_bytes(std::string(mapping.path), hash);
  }
  void on_name(Nanos, TaskId, std::string_view name, bool) override {
    hash = hash_bytes(std::string(name), hash);
  }

  uint64_t hash = 0;
};

}  // namespace
}  // namespace candor

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace candor;
  if (size == 0) return -1;
  constexpr size_t kRingBytes = 2048;
  std::vector<char> memory(kRingBytes);
  perf_event_mmap_page control{};
  PerfRing ring(&control, memory);
  // Empty space is skipped first, so that the records can wrap anywhere.
  control.data_head = size_t{data[0]} * 8;
  ring.refresh();
  ring.front();
  for (const uint8_t byte : std::span(data, std::min(size, kRingBytes)).subspan(1))
    memory[control.data_head++ % kRingBytes] = static_cast<char>(byte);
  ring.refresh();

  ReadingSink sink;
  RecordSource source{
      .counter_count = data[0] % 4U, .reads_group = data[0] % 4 > 1, .counts_lost = data[0] > 127};
  for (std::string_view record = ring.front(); !record.empty(); ring.pop(), record = ring.front()) {
    const std::vector<char> exact(record.begin(), record.end());
    sink.hash ^= record_time({exact.data(), exact.size()});
    dispatch_record({exact.data(), exact.size()}, source, sink);
  }
  return 0;
}
