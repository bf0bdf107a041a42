// Readings of resident memory, stored and thinned.
#include <algorithm>

#include "collector/storage/thinning.h"
#include "schemas/format/chunk.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

constexpr uint64_t kSpike = 900 * kMiB;

/// Two processes of 10 and 20 MiB. The first has one short spike.
Trace readings_with_spike() {
  Tables tables;
  Events events;
  const uint32_t first = tables.threads.intern({.pid = 1, .tid = 1, .program = "/bin/a", .command = "a -x"});
  const uint32_t second = tables.threads.intern({.pid = 2, .tid = 2});
  for (Nanos step = 0; step < 500; ++step) {
    const uint64_t peak = step < 123 ? 10 * kMiB : kSpike;
    events.memory.push_back({step * kMillisecond, first, step == 123 ? kSpike : 10 * kMiB, peak});
    events.memory.push_back({step * kMillisecond, second, 20 * kMiB, 20 * kMiB});
  }
  return tables.with(events);
}

TEST_CASE("readings of memory and command lines read back as they were written") {
  const Trace trace = readings_with_spike();
  const Trace read = decode_chunk(ChunkWriter({}, {7, 3, 3}).encode(trace, trace.events, true)).value().trace;
  CHECK(read.events.memory == trace.events.memory);
  CHECK(read.threads == trace.threads);
}

TEST_CASE("thinning keeps a spike of memory, and each process's last reading") {
  const Trace trace = readings_with_spike();
  const std::vector<MemoryReading> kept = thin_memory(trace, 40);
  CHECK(kept.size() <= 40);
  CHECK(std::ranges::count(kept, kSpike, &MemoryReading::resident) == 1);
  CHECK(std::ranges::count(kept, 499 * kMillisecond, &MemoryReading::time) == 2);
}

}  // namespace
}  // namespace candor::testing
