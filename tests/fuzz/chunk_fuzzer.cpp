// Fuzzes the readers of stored files. Random bytes would never pass a checksum, so most inputs are
// instead taken as edits to valid records, which are then sealed again.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "schemas/format/chunk.h"
#include "schemas/format/envelope.h"
#include "schemas/format/packed.h"
#include "tests/support/random_trace.h"

namespace candor {
namespace {

using Records = std::vector<std::pair<RecordKind, std::string>>;

Records valid_records() {
  const Run run{.id = 1, .command = "app", .events = {"cycles"}};
  ChunkWriter writer(run, {1, 0, 0});
  std::string bytes;
  for (const uint64_t seed : {1, 4}) {
    Trace trace = testing::random_trace(seed, 4);
    const auto mark_name = static_cast<uint32_t>(trace.marker_names.size());
    trace.marker_names.push_back({0, "mark"});
    trace.events.add({.thread = 1, .kind = SampleKind::mark, .marker_name = mark_name, .value = 1}, {});
    bytes += writer.encode(trace, trace.events, seed == 4);
  }
  bytes += encode_manifest({.run = run, .losses = {{Cause::kernel_lost, 1, 2, 3, 4, "detail"}}});
  bytes += encode_names(1, {{1, 2, "first"}, {3, 4, "second"}});
  bytes += encode_packed({{1, {{2, {{"function", "a.c", "a.h", 3}}}}}});
  Records records;
  for (const RecordKind kind :
       {RecordKind::block, RecordKind::manifest, RecordKind::names, RecordKind::packed}) {
    EnvelopeScanner scanner(bytes, kind);
    for (auto record = scanner.next(); !record.empty(); record = scanner.next())
      records.emplace_back(kind,
                           std::string(reinterpret_cast<const char*>(record.data()), record.size_bytes()));
  }
  return records;
}

void read_as_everything(const std::string& bytes) {
  if (std::optional<Chunk> chunk = decode_chunk(bytes)) {
    // What was accepted must be safe to follow, and must survive being written again.
    const std::string again = ChunkWriter({}, chunk->id).encode(chunk->trace, chunk->trace.events, true);
    const std::optional<Chunk> copy = decode_chunk(again);
    if (!copy || Extent::of(copy->trace.events).cpu != Extent::of(chunk->trace.events).cpu) std::abort();
  }
  if (const auto manifest = decode_manifest(bytes); manifest && manifest->cpu.total() < 0) std::abort();
  decode_names(bytes);
  decode_packed(bytes);
}

}  // namespace
}  // namespace candor

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace candor;
  static const Records valid = valid_records();
  FuzzedDataProvider input(data, size);
  std::string bytes;
  while (input.remaining_bytes() > 0 && bytes.size() < 8 * kKiB) {
    auto [kind, record] = valid[input.ConsumeIntegralInRange<size_t>(0, valid.size() - 1)];
    for (int edits = input.ConsumeIntegralInRange(0, 15); edits > 0; --edits)
      record[input.ConsumeIntegralInRange<size_t>(0, record.size() - 1)] = input.ConsumeIntegral<char>();
    bytes += seal_envelope(kind, record);
    if (input.ConsumeBool()) bytes += input.ConsumeRandomLengthString(64);
  }
  try {
    read_as_everything(bytes);
  } catch (const NewerFormat&) {
    return -1;
  }
  return 0;
}
