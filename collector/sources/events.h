// The events that `-e` can name.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace candor {

struct EventSpec {
  std::string name;  // perf's usual one, whichever alias was typed
  uint32_t type = 0;
  uint64_t config = 0;
  uint64_t period = 0;  // For about a thousand samples a second where the event is frequent

  bool is_clock() const;
  bool is_hardware() const;
};

/// perf's generic hardware, cache and software events.
std::vector<EventSpec> known_events();
/// Adds those of a list such as `cycles,instructions,r01c2`. Throws for an unknown name, or too many.
void add_events(std::vector<EventSpec>& events, std::string_view list);

/// `event` as the core PMU of `cpu` needs it, on a machine that has more than one kind of core.
/// `devices` is /sys/bus/event_source/devices.
EventSpec for_cpu(EventSpec event, int cpu, const std::string& devices);

}  // namespace candor
