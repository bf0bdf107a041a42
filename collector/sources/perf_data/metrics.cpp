#include "collector/sources/perf_data/metrics.h"

#include <fmt/format.h>

#include <algorithm>

#include "collector/sources/events.h"
#include "collector/sources/perf_data/record_layout.h"
#include "schemas/format/trace.h"

namespace candor::perf_data {
namespace {

/// perf adds such an event only to be told of mappings and forks.
bool is_dummy(const Event& event) {
  return event.attributes.type == PERF_TYPE_SOFTWARE && event.attributes.config == PERF_COUNT_SW_DUMMY;
}

/// A machine with several kinds of core has an event for each, with the kind in the upper half of `config`.
uint32_t kind_of_core(const Event& event) {
  const uint32_t type = event.attributes.type;
  return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE ? event.attributes.config >> 32 : 0;
}

/// The name that `collect -e` has for it, such as `cycles` for `cpu_core/cycles/pp`.
std::string plain_name(const Event& event) {
  static const std::vector<EventSpec> known = known_events();
  const uint32_t type = event.attributes.type;
  const uint64_t config = event.attributes.config - (uint64_t{kind_of_core(event)} << 32);
  for (const EventSpec& spec : known)
    if (spec.type == type && spec.config == config) return spec.name;
  if (!event.name.empty()) return event.name;
  return type == PERF_TYPE_RAW ? fmt::format("r{:x}", config) : fmt::format("event-{}-{:x}", type, config);
}

/// `cycles:u` and `cycles:k` in one recording must keep their modifiers.
std::string counter_name(const Event& event, const std::vector<Event>& events) {
  const auto is_twin = [&](const Event& other) {
    return &other != &event && other.attributes.type == event.attributes.type &&
           other.attributes.config == event.attributes.config;
  };
  const bool ambiguous = std::ranges::any_of(events, is_twin);
  return ambiguous && !event.name.empty() ? event.name : plain_name(event);
}

}  // namespace

Metrics choose_metrics(const std::vector<Event>& events) {
  Metrics metrics;
  metrics.counter_of.resize(events.size());
  std::vector<uint32_t> first_kind_of_core;  // By counter
  for (size_t position = 0; position < events.size(); ++position) {
    const Event& event = events[position];
    if (is_dummy(event)) continue;
    const bool takes_samples = event.attributes.sample_period != 0;
    if (!metrics.clock && is_clock(event) && takes_samples) metrics.clock = position;

    std::string name = counter_name(event, events);
    const size_t namesake = std::ranges::find(metrics.counters, name) - metrics.counters.begin();
    if (namesake < metrics.counters.size()) {
      if (first_kind_of_core[namesake] != kind_of_core(event)) {
        metrics.counter_of[position] = namesake;
        continue;
      }
      name += fmt::format("-{}", position + 1);
    }
    if (metrics.counters.size() == kMaxCounters) {
      if (metrics.clock != position) metrics.left_out.push_back(name);
      continue;
    }
    metrics.counter_of[position] = metrics.counters.size();
    metrics.counters.push_back(name);
    first_kind_of_core.push_back(kind_of_core(event));
  }

  // A clock alone is the CPU time, and needs no counter beside that.
  if (metrics.clock && metrics.counters.size() == 1) {
    metrics.counters.clear();
    metrics.counter_of[*metrics.clock].reset();
  }
  return metrics;
}

}  // namespace candor::perf_data
