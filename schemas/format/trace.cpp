#include "schemas/format/trace.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace candor {

uint64_t Module::key() const {
  return hash_bytes(path, hash_bytes(build_id, content_hash + static_cast<uint64_t>(kind)));
}

Nanos Sample::elapsed() const {
  if (blocked != kUnknownTime) return blocked;
  // Format version 1 has only this estimate. A damaged count must not make it overflow.
  constexpr double kLongest = Nanos{1} << 56;
  return static_cast<Nanos>(std::min(static_cast<double>(weight) * static_cast<double>(value), kLongest));
}

void Tick::absorb(const Tick& later) {
  end = later.end;
  cpu += later.cpu;
  busy += later.busy;
  brief += later.brief;
}

void Events::add(const Sample& sample, std::span<const uint64_t> values) {
  samples.push_back(sample);
  counters.insert(counters.end(), values.begin(), values.end());
  counters.resize(samples.size() * counter_count);
}

void Events::append(const Events& other) {
  if (!other.samples.empty()) counter_count = other.counter_count;
  samples.insert(samples.end(), other.samples.begin(), other.samples.end());
  counters.insert(counters.end(), other.counters.begin(), other.counters.end());
  ticks.insert(ticks.end(), other.ticks.begin(), other.ticks.end());
  memory.insert(memory.end(), other.memory.begin(), other.memory.end());
  gpu.insert(gpu.end(), other.gpu.begin(), other.gpu.end());
}

void Events::clear() {
  samples.clear();
  counters.clear();
  ticks.clear();
  memory.clear();
  gpu.clear();
}

Events Events::pick(std::span<const uint32_t> positions) const {
  Events picked{.counter_count = counter_count};
  picked.samples.reserve(positions.size());
  for (const uint32_t position : positions) picked.add(samples[position], counters_of(position));
  return picked;
}

std::vector<uint32_t> Events::by_thread() const {
  std::map<std::pair<SampleKind, uint32_t>, std::vector<uint32_t>> groups;  // By kind and thread
  for (uint32_t i = 0; i < samples.size(); ++i) groups[{samples[i].kind, samples[i].thread}].push_back(i);

  const auto time_of = [&](uint32_t i) { return samples[i].time; };
  std::vector<uint32_t> order;
  order.reserve(samples.size());
  for (auto& [key, group] : groups) {
    // A thread's samples nearly always arrive in order of time.
    if (!std::ranges::is_sorted(group, {}, time_of)) std::ranges::stable_sort(group, {}, time_of);
    order.insert(order.end(), group.begin(), group.end());
  }
  return order;
}

Nanos Events::cpu_time() const {
  Nanos total = 0;
  for (const Sample& sample : samples)
    if (sample.kind == SampleKind::cpu) total += sample.weight;
  return total;
}

Extent Extent::of(const Events& events) {
  Extent extent{events.size(), events.cpu_time()};
  for (const Sample& sample : events.samples) extent.add({0, 0, sample.time, sample.time});
  for (const Tick& tick : events.ticks) extent.add({0, 0, tick.start, tick.end});
  for (const MemoryReading& reading : events.memory) extent.add({0, 0, reading.time, reading.time});
  for (const GpuSpan& span : events.gpu) extent.add({0, 0, span.start, span.start + span.length});
  return extent;
}

void Extent::add(const Extent& other) {
  samples += other.samples;
  cpu += other.cpu;
  start = std::min(start, other.start);
  end = std::max(end, other.end);
}

Loss Extent::as_loss(Cause cause, std::string detail) const {
  return {cause, samples, cpu, std::min(start, end), end, std::move(detail)};
}

namespace {

/// Lists the rows of a tree that are in use, with their ancestors: each once, and after its parent.
template <class Row>
class RowsInUse {
 public:
  explicit RowsInUse(const std::vector<Row>& tree) : tree_(tree), seen_(tree.size()) {}

  void add(uint32_t id) {
    const auto known = std::ssize(used_);
    for (; id != 0 && !seen_[id]; id = tree_[id].parent) {
      seen_[id] = true;
      used_.push_back(id);
    }
    std::reverse(used_.begin() + known, used_.end());
  }
  const std::vector<uint32_t>& ids() const { return used_; }

 private:
  const std::vector<Row>& tree_;
  std::vector<bool> seen_;
  std::vector<uint32_t> used_;
};

/// Each once.
std::vector<uint32_t> locations_of(std::span<const uint32_t> nodes, const Trace& trace) {
  std::vector<uint32_t> locations;
  std::vector<bool> is_listed(trace.locations.size());
  for (const uint32_t node : nodes) {
    const uint32_t location = trace.nodes[node].location;
    if (!is_listed[location]) locations.push_back(location);
    is_listed[location] = true;
  }
  return locations;
}

/// The nodes `used`, whose parents come before them, from the roots down.
std::vector<uint32_t> by_depth(std::span<const uint32_t> used, const Trace& source) {
  std::vector<uint32_t> depths(source.nodes.size());
  std::vector<uint32_t> ends(used.size() + 1);  // Where each depth ends in the result
  for (const uint32_t id : used) {
    depths[id] = depths[source.nodes[id].parent] + 1;
    ++ends[depths[id]];
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<uint32_t> sorted(used.size());
  for (const uint32_t id : used) sorted[--ends[depths[id]]] = id;
  return sorted;
}

// Large tables miss the cache at every lookup, so this many are kept under way.
constexpr size_t kAhead = 8;

/// Copies the nodes `used` of `source` into `nodes`, and returns their new ids by old id.
std::vector<uint32_t> adopt_nodes(std::span<const uint32_t> used, const Trace& source,
                                  std::span<const uint32_t> location_ids, Interner<StackNode>& nodes) {
  constexpr size_t kNodesInCache = size_t{1} << 16;
  std::vector<uint32_t> node_ids(source.nodes.size());
  const auto renumbered = [&](uint32_t old) {
    return StackNode{node_ids[source.nodes[old].parent], location_ids[source.nodes[old].location]};
  };
  // A node can be prefetched only once its parent has an id, so those that are known go level by level.
  const std::vector<uint32_t> levels =
      nodes.size() > kNodesInCache ? by_depth(used, source) : std::vector<uint32_t>();
  for (size_t i = 0; i < levels.size(); ++i) {
    nodes.prefetch_slot(renumbered(levels[std::min(i + 2 * kAhead, levels.size() - 1)]));
    nodes.prefetch_value(renumbered(levels[std::min(i + kAhead, levels.size() - 1)]));
    const StackNode node = renumbered(levels[i]);
    const bool has_new_parent = node.parent == 0 && source.nodes[levels[i]].parent != 0;
    if (!has_new_parent) node_ids[levels[i]] = nodes.find(node);
  }
  for (const uint32_t old : used)
    if (node_ids[old] == 0) node_ids[old] = nodes.intern(renumbered(old));
  return node_ids;
}

}  // namespace

void Tables::adopt(const Trace& source, Events& events) {
  // New ids by old id; zero until first used.
  std::vector<uint32_t> module_ids(source.modules.size());
  std::vector<uint32_t> thread_ids(source.threads.size());
  std::vector<uint32_t> location_ids(source.locations.size());
  std::vector<uint32_t> marker_name_ids(source.marker_names.size());
  std::vector<uint32_t> function_ids(source.python_functions.size());

  RowsInUse stacks(source.nodes);
  RowsInUse names(source.marker_names);
  for (const Sample& sample : events.samples) {
    stacks.add(sample.stack);
    names.add(sample.marker_name);
    names.add(sample.region);
  }
  for (const GpuSpan& span : events.gpu) {
    stacks.add(span.stack);
    names.add(span.name);
    names.add(span.region);
  }

  const auto adopt_location = [&](uint32_t old) {
    if (location_ids[old] != 0) return;
    const Location& location = source.locations[old];
    uint32_t& module = module_ids[location.module];
    if (module == 0) module = modules.intern(source.modules[location.module]);
    // Row 0 stays what it is, and so does a row that was lost to damage.
    uint32_t& function = function_ids[location.python_function];
    const PythonFunction& described = source.python_functions[location.python_function];
    if (function == 0 && !described.name.empty()) function = python_functions.intern(described);
    location_ids[old] = locations.intern({module, location.address, function});
  };
  const std::vector<uint32_t>& used = stacks.ids();

  // Where a location's module has no id yet, the prefetch is wasted and harmless.
  const std::vector<uint32_t> used_locations = locations_of(used, source);
  const auto likely = [&](size_t position) {
    const Location& location =
        source.locations[used_locations[std::min(position, used_locations.size() - 1)]];
    return Location{module_ids[location.module], location.address};
  };
  for (size_t i = 0; i < used_locations.size(); ++i) {
    locations.prefetch_slot(likely(i + 2 * kAhead));
    locations.prefetch_value(likely(i + kAhead));
    adopt_location(used_locations[i]);
  }

  const std::vector<uint32_t> node_ids = adopt_nodes(used, source, location_ids, nodes);

  for (const uint32_t old : names.ids()) {
    MarkerName row = source.marker_names[old];
    row.parent = marker_name_ids[row.parent];
    if (row.location != 0) {
      adopt_location(row.location);
      row.location = location_ids[row.location];
    }
    marker_name_ids[old] = marker_names.intern(row);
  }

  const auto thread_id = [&](uint32_t old) {
    if (thread_ids[old] == 0) thread_ids[old] = threads.intern(source.threads[old]);
    return thread_ids[old];
  };
  for (Sample& sample : events.samples) {
    sample.thread = thread_id(sample.thread);
    sample.stack = node_ids[sample.stack];
    sample.region = marker_name_ids[sample.region];
    sample.marker_name = marker_name_ids[sample.marker_name];
  }
  for (GpuSpan& span : events.gpu) {
    span.thread = thread_id(span.thread);
    span.stack = node_ids[span.stack];
    span.region = marker_name_ids[span.region];
    span.name = marker_name_ids[span.name];
  }
  for (MemoryReading& reading : events.memory) reading.thread = thread_id(reading.thread);
}

Trace Tables::with(Events events) const {
  return {modules.values(),  threads.values(),      locations.values(),       nodes.values(),
          std::move(events), marker_names.values(), python_functions.values()};
}

void Tables::clear() {
  modules.clear();
  threads.clear();
  locations.clear();
  nodes.clear();
  marker_names.clear();
  python_functions.clear();
}

}  // namespace candor
