#include "collector/sources/events.h"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <strings.h>

#include <algorithm>

#include "collector/host/machine.h"
#include "schemas/base/error.h"
#include "schemas/base/file.h"
#include "schemas/base/text.h"
#include "schemas/format/trace.h"

namespace candor {
namespace {

// Periods, by how often an event occurs. They are primes, so that they keep step with no loop.
constexpr uint64_t kEveryCycle = 2'000'003;
constexpr uint64_t kFrequent = 400'009;
constexpr uint64_t kRare = 10'007;
constexpr uint64_t kInKernel = 101;

constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"cpu-cycles", "cycles"},        {"branch-instructions", "branches"},
    {"faults", "page-faults"},       {"idle-cycles-frontend", "stalled-cycles-frontend"},
    {"cs", "context-switches"},      {"idle-cycles-backend", "stalled-cycles-backend"},
    {"migrations", "cpu-migrations"}};

/// The number in `r01c2` or `r0x01c2`.
std::optional<uint64_t> raw_event_code(std::string_view name) {
  if (!name.starts_with('r')) return std::nullopt;
  name.remove_prefix(1);
  if (name.starts_with("0x")) name.remove_prefix(2);
  return to_number(name, 16);
}

/// A cache event's config has a byte each for the cache, the operation, and whether only misses count.
void add_cache_events(std::vector<EventSpec>& events) {
  struct CacheOperation {
    const char* singular;
    const char* plural;
  };
  // Both are in the order of the kernel's numbers.
  constexpr const char* kCaches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
  constexpr CacheOperation kOperations[] = {
      {"load", "loads"}, {"store", "stores"}, {"prefetch", "prefetches"}};
  constexpr uint64_t kOnlyMisses = PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
  for (uint64_t cache = 0; cache < std::size(kCaches); ++cache) {
    for (uint64_t operation = 0; operation < std::size(kOperations); ++operation) {
      const uint64_t config = cache | (operation << 8);
      const std::string accesses = fmt::format("{}-{}", kCaches[cache], kOperations[operation].plural);
      const std::string misses = fmt::format("{}-{}-misses", kCaches[cache], kOperations[operation].singular);
      events.push_back({accesses, PERF_TYPE_HW_CACHE, config, kFrequent});
      events.push_back({misses, PERF_TYPE_HW_CACHE, config | kOnlyMisses, kRare});
    }
  }
}

EventSpec find_event(std::string_view typed) {
  std::string name(typed);
  for (const auto& [alias, usual] : kAliases)
    if (name == alias) name = usual;
  for (const EventSpec& event : known_events())
    if (strcasecmp(event.name.c_str(), name.c_str()) == 0) return event;
  if (const auto code = raw_event_code(typed)) return {name, PERF_TYPE_RAW, *code, kFrequent};
  throw Error(fmt::format(
      "'{}' is neither an event that `collect --probe` lists nor a raw code such as r01c2", typed));
}

}  // namespace

bool EventSpec::is_clock() const {
  return !is_hardware() && (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}
bool EventSpec::is_hardware() const { return type != PERF_TYPE_SOFTWARE; }

std::vector<EventSpec> known_events() {
  std::vector<EventSpec> events;
  // Each list is in the order of the kernel's numbers.
  const auto add_all = [&](uint32_t type, std::initializer_list<std::pair<const char*, uint64_t>> list) {
    for (uint64_t config = 0; const auto& [name, period] : list)
      events.push_back({name, type, config++, period});
  };
  add_all(PERF_TYPE_HARDWARE, {{"cycles", kEveryCycle},
                               {"instructions", kEveryCycle},
                               {"cache-references", kFrequent},
                               {"cache-misses", kRare},
                               {"branches", kFrequent},
                               {"branch-misses", kRare},
                               {"bus-cycles", kFrequent},
                               {"stalled-cycles-frontend", kEveryCycle},
                               {"stalled-cycles-backend", kEveryCycle},
                               {"ref-cycles", kEveryCycle}});
  add_all(PERF_TYPE_SOFTWARE, {{"cpu-clock", kMillisecond},
                               {"task-clock", kMillisecond},
                               {"page-faults", kInKernel},
                               {"context-switches", kInKernel},
                               {"cpu-migrations", 1},
                               {"minor-faults", kInKernel},
                               {"major-faults", 1},
                               {"alignment-faults", 1},
                               {"emulation-faults", 1}});
  add_cache_events(events);
  return events;
}

void add_events(std::vector<EventSpec>& events, std::string_view list) {
  if (split(list, ',').empty()) throw Error("no event is named");
  for (const std::string_view name : split(list, ',')) {
    EventSpec event = find_event(trim(name));
    if (std::ranges::count(events, event.name, &EventSpec::name) == 0) events.push_back(std::move(event));
  }
  if (events.size() > kMaxCounters)
    throw Error(fmt::format("at most {} events can be counted at once", kMaxCounters));
}

EventSpec for_cpu(EventSpec event, int cpu, const std::string& devices) {
  constexpr unsigned kPmuTypeShift = 32;  // Where a generic event's config names its PMU
  if (!event.is_hardware()) return event;
  // Intel's hybrid cores. On arm64 the kernel itself picks the PMU that fits the CPU.
  for (const char* pmu : {"cpu_core", "cpu_atom", "cpu_lowpower"}) {
    const auto setting = [&](const char* name) {
      return read_file(fmt::format("{}/{}/{}", devices, pmu, name)).value_or("");
    };
    const auto type = to_number<uint32_t>(trim(setting("type")));
    if (!type) continue;
    const bool serves_cpu = std::ranges::count(parse_cpu_list(setting("cpus")), cpu) > 0;
    if (!serves_cpu) continue;
    if (event.type == PERF_TYPE_RAW)
      event.type = *type;
    else
      event.config |= uint64_t{*type} << kPmuTypeShift;
  }
  return event;
}

}  // namespace candor
