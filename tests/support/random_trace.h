// Made-up traces, for tests, fuzzers and benchmarks.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "schemas/format/trace.h"

namespace candor::testing {

/// `samples` samples of 1 ms each, from `start` on, in a few threads and modules.
inline Trace random_trace(uint64_t seed, size_t samples, Nanos start = 0) {
  std::mt19937_64 random(seed);
  const auto below = [&](uint64_t limit) { return static_cast<uint32_t>(random() % limit); };
  Tables tables;
  Events events{.counter_count = seed % 3};
  for (size_t i = 0; i < samples; ++i) {
    Sample sample{.time = start + static_cast<Nanos>(i) * kMillisecond + below(9) * kMicrosecond,
                  .weight = kMillisecond,
                  .preempted = below(2) * below(5000) * kMicrosecond,
                  .blocked = below(3) == 0 ? kUnknownTime : below(2) * below(5000) * kMicrosecond,
                  .cpu = static_cast<uint16_t>(below(300)),
                  .runnable = static_cast<uint16_t>(below(3)),
                  .end = static_cast<StackEnd>(below(4)),
                  .frame_pointers = below(2) == 0};
    const uint32_t tid = 100 + below(3);
    sample.thread = tables.threads.intern(
        {100, tid, 5, fmt::format("thread\n\xff{}", tid), "process", -1, tid - 1, tid % 3});
    for (uint32_t depth = 1 + below(5); depth > 0; --depth) {
      const uint32_t module =
          tables.modules.intern({ModuleKind::elf, fmt::format("/lib/{}.so", below(3)), "id"});
      const uint64_t address = below(4) == 0 ? ~uint64_t{below(4)} : below(6) * 4096;
      sample.stack = tables.nodes.intern({sample.stack, tables.locations.intern({module, address})});
    }
    for (uint32_t depth = below(3); depth > 0; --depth)
      sample.region = tables.marker_names.intern({sample.region, fmt::format("region\xff{}", below(3))});
    sample.value = below(3);
    const uint64_t counters[] = {below(1000), below(UINT32_MAX)};
    events.add(sample, counters);
  }
  const Nanos length = static_cast<Nanos>(samples) * kMillisecond;
  events.ticks.push_back({start, start + length, length, length, 0});
  return tables.with(events);
}

/// Each sample with all that it refers to, sorted: equal for traces that differ only in order and ids.
inline std::vector<std::string> spelled_out(const Trace& trace) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < trace.events.samples.size(); ++i) {
    const Sample& sample = trace.events.samples[i];
    const Thread& thread = trace.threads[sample.thread];
    std::string& line = lines.emplace_back(fmt::format(
        "{} {} {} {} {} {} {} {} {} {} {}", sample.time, sample.weight, sample.preempted, sample.cpu,
        sample.runnable, static_cast<int>(sample.end), sample.frame_pointers, thread.tid, thread.name,
        thread.process_name, fmt::join(trace.events.counters_of(i), ",")));
    line += fmt::format(" {} {} {} {}", sample.value, sample.blocked, thread.creator, thread.allowed_cpus);
    for (const uint32_t innermost : {sample.marker_name, sample.region}) {
      line += " |";
      for (uint32_t id = innermost; id != 0; id = trace.marker_names[id].parent)
        line += " " + trace.marker_names[id].name;
    }
    for (uint32_t node = sample.stack; node != 0; node = trace.nodes[node].parent) {
      const Location& location = trace.locations[trace.nodes[node].location];
      line += fmt::format(" {}+{}", trace.modules[location.module].path, location.address);
    }
  }
  std::ranges::sort(lines);
  return lines;
}

}  // namespace candor::testing
