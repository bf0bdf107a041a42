// The stored format: round trips, and what damage can and cannot do.
#include "schemas/format/chunk.h"

#include <rapidcheck.h>

#include <cstring>
#include <numeric>
#include <tuple>

#include "schemas/format/columns.h"
#include "schemas/format/envelope.h"
#include "schemas/format/packed.h"
#include "tests/support/random_trace.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

struct Written {
  std::string bytes;
  std::vector<size_t> block_ends;
  std::vector<std::string> samples;
};

Written write_chunk(uint64_t seed, uint32_t blocks, size_t samples_each) {
  Written written;
  const ChunkId id{7, 3, 3};
  ChunkWriter writer({.id = 7, .host = "host"}, id);
  for (uint32_t i = 0; i < blocks; ++i) {
    const Trace trace = random_trace(seed + 3 * i, samples_each, i * kSecond);
    written.bytes += writer.encode(trace, trace.events);
    written.block_ends.push_back(written.bytes.size());
    for (const std::string& line : spelled_out(trace)) written.samples.push_back(line);
  }
  written.bytes += ChunkWriter::closing_block(id, blocks);
  std::ranges::sort(written.samples);
  return written;
}

TEST_CASE("a chunk reads back as it was written") {
  CHECK(rc::check([](uint32_t seed, uint8_t blocks, uint8_t samples) {
    const Written written = write_chunk(seed, 1 + blocks % 4, samples);
    const Chunk chunk = decode_chunk(written.bytes).value();
    RC_ASSERT((chunk.sealed && !chunk.damaged && chunk.id == ChunkId{7, 3, 3} && chunk.run->host == "host"));
    RC_ASSERT(spelled_out(chunk.trace) == written.samples);
    RC_ASSERT(chunk.trace.events.ticks.size() == 1U + blocks % 4);
  }));
}

TEST_CASE("samples are ordered by kind, thread and time, and equal ones keep their order") {
  CHECK(rc::check([](const std::vector<std::tuple<bool, uint8_t, uint8_t>>& choices) {
    Events events;
    for (const auto& [waits, thread, time] : choices) {
      const SampleKind kind = waits ? SampleKind::wait : SampleKind::cpu;
      events.add({.time = time % 8, .thread = thread % 3U, .kind = kind}, {});
    }
    std::vector<uint32_t> expected(choices.size());
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, {}, [&](uint32_t position) {
      const Sample& sample = events.samples[position];
      return std::tuple(sample.kind, sample.thread, sample.time);
    });
    RC_ASSERT(events.by_thread() == expected);
  }));
}

TEST_CASE("any rank that a chunk can hold is written again unchanged") {
  for (const int32_t rank : {INT32_MIN, -1, 0, INT32_MAX}) {
    Trace trace = random_trace(1, 1);
    trace.threads.at(trace.events.samples.at(0).thread).rank = rank;
    const Chunk chunk = decode_chunk(ChunkWriter({}, {7, 3, 3}).encode(trace, trace.events, true)).value();
    CHECK(chunk.trace.threads.at(chunk.trace.events.samples.at(0).thread).rank == rank);
  }
}

TEST_CASE("a marker keeps its name and its regions, unless the block that held them is lost") {
  Tables tables;
  const uint32_t outer = tables.marker_names.intern({0, "outer"});
  const uint32_t inner = tables.marker_names.intern({outer, "inner"});
  const uint32_t thread = tables.threads.intern({1, 1});
  const Trace trace =
      tables.with({.samples = {{.thread = thread, .kind = SampleKind::region, .marker_name = inner}}});
  ChunkWriter writer({}, {7, 3, 3});
  const std::string first_block = writer.encode(trace, trace.events);
  const std::string second_block = writer.encode(trace, trace.events, true);

  const Trace whole = decode_chunk(first_block + second_block).value().trace;
  CHECK(whole.marker_names == trace.marker_names);
  CHECK(whole.events.samples.at(1) == trace.events.samples.at(0));
  CHECK(whole.modules.size() == 1);

  const Chunk rest = decode_chunk(second_block).value();
  CHECK(rest.damaged);
  CHECK(rest.trace.marker_names.at(rest.trace.events.samples.at(0).marker_name).name == "[damaged]");
}

TEST_CASE("a chunk cut at any byte keeps its whole blocks and is never sealed") {
  const Written written = write_chunk(1, 3, 10);
  for (size_t size = 0; size < written.bytes.size(); ++size) {
    const auto chunk = decode_chunk(std::string_view(written.bytes).substr(0, size));
    const size_t blocks = std::ranges::upper_bound(written.block_ends, size) - written.block_ends.begin();
    CHECK((chunk ? chunk->trace.events.samples.size() : 0) == blocks * 10);
    CHECK_FALSE((chunk && chunk->sealed));
  }
}

TEST_CASE("a flipped bit anywhere is noticed, costs one block, and invents nothing") {
  const Written written = write_chunk(2, 3, 10);
  for (size_t at = 0; at < written.bytes.size(); ++at) {
    std::string bytes = written.bytes;
    bytes[at] = static_cast<char>(bytes[at] ^ 1 << at % 8);
    Chunk chunk = decode_chunk(bytes).value();
    CHECK((chunk.damaged || !chunk.sealed));
    CHECK(chunk.trace.events.samples.size() >= 20);
    std::vector<uint32_t> intact;
    for (uint32_t i = 0; const Sample& sample : chunk.trace.events.samples) {
      bool damaged = sample.end == StackEnd::damaged || chunk.trace.threads[sample.thread].tid == 0;
      for (uint32_t id = sample.region; id != 0; id = chunk.trace.marker_names[id].parent)
        damaged |= chunk.trace.marker_names[id].name == kDamagedMarkerName;
      if (!damaged) intact.push_back(i);
      ++i;
    }
    chunk.trace.events = chunk.trace.events.pick(intact);
    CHECK(std::ranges::includes(written.samples, spelled_out(chunk.trace)));
  }
}

TEST_CASE("a chunk appended to itself counts once") {
  const Written written = write_chunk(3, 2, 10);
  CHECK(spelled_out(decode_chunk(written.bytes + written.bytes).value().trace) == written.samples);
}

TEST_CASE("a newer format is refused by name") {
  const std::string newer = seal_envelope(RecordKind::block, std::string(8, '\0'), kFormatVersion + 1);
  CHECK_THROWS_AS(decode_chunk(newer), NewerFormat);
  CHECK_THROWS_AS(decode_manifest(newer), NewerFormat);
}

TEST_CASE("declared sizes past the limits are refused") {
  std::string envelope = seal_envelope(RecordKind::block, std::string(8, '\0'));
  std::memset(&envelope[8], 0xff, 8);
  CHECK(declared_envelope_size(envelope) == 0);
  CHECK_FALSE(decode_chunk(envelope).has_value());
  const std::string billions_of_rows = "\xff\xff\xff\xff\x0f";
  CHECK_THROWS_AS(decode_samples(billions_of_rows, 0), Error);
  CHECK_THROWS_AS(decode_locations(billions_of_rows), Error);
}

TEST_CASE("the newest intact manifest counts") {
  Manifest old{.revision = 1, .run = {.id = 9, .command = "a \xff b", .cores = 2.5, .events = {"cycles"}}};
  Manifest current = old;
  current.revision = 2;
  current.losses = {{Cause::kernel_lost, 5, 6, 7, 8, "detail"}};
  current.cpu = {1, 2, 3, 4, 5};
  std::string bytes = encode_manifest(current) + std::string(100, '\0') + encode_manifest(old);
  CHECK(decode_manifest(bytes) == current);
  bytes[40] ^= 1;
  CHECK(decode_manifest(bytes) == old);
}

TEST_CASE("kept names and packed frames read back") {
  const std::vector<Symbol> symbols{{16, 8, "first"}, {32, 4, ""}, {64, 1, "\xff\n"}};
  const std::string bytes = encode_names(5, symbols);
  CHECK(decode_names(bytes).by_module[5] == symbols);
  CHECK(decode_names(bytes.substr(0, bytes.size() - 1)).damaged);
  const PackedFrames packed{{5, {{16, {{"inner", "a.h", "a.h", 3, true}, {"outer", "a.c", "a.c", 9}}}}}};
  CHECK(decode_packed(encode_packed(packed)) == packed);
}

}  // namespace
}  // namespace candor::testing
