// Decides what the events of a recording become in a result: CPU time, counters, or both.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collector/sources/perf_data/header.h"

namespace candor::perf_data {

struct Metrics {
  std::optional<size_t> clock;                    // The event whose samples weigh CPU time
  std::vector<std::string> counters;              // Their names, as `analyze --metric` takes them
  std::vector<std::optional<size_t>> counter_of;  // By event
  std::vector<std::string> left_out;              // Events for which there is no counter left
};

Metrics choose_metrics(const std::vector<Event>& events);

}  // namespace candor::perf_data
