#include "viewer-core/ingest/sample_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "viewer-core/store/schema.h"

namespace candor {

constexpr size_t kPrefetchDistance = 8;

SampleTables::SampleTables(const Database& database, const Catalog& catalog, std::vector<std::string> events,
                           IngestFacts& facts, ThreadSums* sums)
    : catalog_(catalog),
      events_(std::move(events)),
      facts_(facts),
      sums_(sums),
      rows_(database, "samples", sample_columns(events_.size())),
      blocks_(database, "samples", SampleColumn::counters + events_.size()),
      writer_(SampleColumn::counters + events_.size(), [this](auto row) { write_row(row); }),
      totals_(database, events_.size()),
      markers_(database, "marker_events") {}

std::vector<SampleTables::CounterColumn> SampleTables::counter_columns(const Manifest& manifest,
                                                                       size_t counter_count) const {
  const std::vector<std::string>& names = manifest.run.events;
  std::vector<CounterColumn> columns;
  for (size_t i = 0; i < std::min(names.size(), counter_count); ++i) {
    const size_t position = std::ranges::find(events_, names[i]) - events_.begin();
    const double scale = i < manifest.counter_scales.size() ? manifest.counter_scales[i] : 1;
    columns.push_back({position, scale});
  }
  return columns;
}

void SampleTables::add(const Events& events, const std::vector<bool>& joined, WallClock& wall,
                       const Manifest& manifest, Nanos offset) {
  const std::vector<Sample>& samples = events.samples;
  std::vector<bool> useful(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    catalog_.prefetch_ahead(samples, i);
    useful[i] = catalog_.stack(samples[i].stack).traits.is_useful();
    if (is_counted(samples[i].kind)) count(samples[i], joined[i]);
  }
  const std::vector<WallShare> shares = wall.weigh(samples, useful);
  const int cores = whole_cores(manifest.run.cores);
  const std::vector<CounterColumn> columns = counter_columns(manifest, events.counter_count);
  std::vector<uint64_t> counters(events_.size());

  for (size_t i = 0; i < samples.size(); ++i) {
    if (samples[i].kind == SampleKind::lock_blame) continue;
    if (is_marker(samples[i].kind)) {
      if (!sums_) add_marker(samples[i], offset);
      continue;
    }
    for (size_t j = 0; j < columns.size(); ++j) {
      const auto counted = static_cast<double>(events.counters_of(i)[j]);
      counters[columns[j].position] = std::llround(counted * columns[j].scale);
    }
    if (i + 2 * kPrefetchDistance < samples.size())
      totals_.prefetch(samples[i + kPrefetchDistance].stack, samples[i + 2 * kPrefetchDistance].stack);
    if (sums_)
      sums_->add_sample(samples[i], shares[i], useful[i], manifest.run.cores, counters);
    else
      add_row(samples[i], shares[i], cores, counters, offset);
    totals_.add(samples[i], shares[i], cores, counters);
    preempted_ += samples[i].preempted;
    if (shares[i].working > 1) parallel_wall_ += shares[i].wall;
  }
}

void SampleTables::add_row(const Sample& sample, const WallShare& share, int cores,
                           std::span<const uint64_t> counters, Nanos offset) {
  const Nanos time = sample.time + offset;
  const Nanos cpu = sample.kind == SampleKind::cpu ? sample.weight : 0;
  const Nanos wait = sample.kind == SampleKind::wait ? sample.weight : 0;
  const auto stack_end = static_cast<int64_t>(sample.end);
  const int busy_cores = std::min<int>(share.working, cores);
  const int64_t region = stored_marker_name(sample.region);
  writer_.add({time, sample.thread, sample.cpu, sample.stack, stack_end, busy_cores, cpu, share.wall, wait,
               sample.preempted, region, sample.runnable},
              counters);
}

/// `row` has the columns of SampleColumn. Only the blocks have `runnable`.
void SampleTables::write_row(std::span<const int64_t> row) {
  rows_.add_parts(row.first(SampleColumn::runnable), row.subspan(SampleColumn::counters));
  blocks_.cover(row[SampleColumn::time] - row[SampleColumn::wait], row[SampleColumn::time]);
  blocks_.add_parts(row);
}

/// Whether a region of the same name lies around this one, and so has its time already.
bool SampleTables::is_recursive(uint32_t region) const {
  const MarkerName& inner = catalog_.marker_name(region);
  for (uint32_t outer = inner.parent; outer != 0; outer = catalog_.marker_name(outer).parent)
    if (catalog_.marker_name(outer).name == inner.name) return true;
  return false;
}

void SampleTables::add_marker(const Sample& marker, Nanos offset) {
  const Nanos end = marker.time + offset;
  const size_t kind = static_cast<size_t>(marker.kind) - static_cast<size_t>(SampleKind::region);
  const bool is_counter = marker.kind == SampleKind::value;
  const uint64_t count = is_counter ? 1 : marker.value;
  const auto value = is_counter ? std::optional(std::bit_cast<double>(marker.value)) : std::nullopt;
  const bool adds_time = marker.kind == SampleKind::region && !is_recursive(marker.marker_name);
  markers_.add({{"start_ns", end - marker.weight},
                {"end_ns", end},
                {"thread", marker.thread},
                {"kind", kMarkerKindNames[kind]},
                {"name", stored_marker_name(marker.marker_name)},
                {"count", count},
                {"value", value},
                {"elapsed_ns", adds_time ? marker.elapsed() : 0}});
}

void SampleTables::count(const Sample& sample, bool joined) {
  joined_stacks_ += joined;
  ++facts_.totals.samples;
  ++stack_kinds_[static_cast<size_t>(kind_of(sample.end))];
  facts_.frame_pointer_stacks += sample.frame_pointers;
  const Role role = catalog_.stack(sample.stack).traits.role;
  if (role == Role::gpu_wait) facts_.gpu_wait += sample.weight;
  if (role == Role::overhead) facts_.overhead += sample.weight;
  if (const StackInfo& stack = catalog_.stack(sample.stack); stack.has_python_gap)
    (stack.ends_in_python_gap ? facts_.without_python_function : facts_.without_python_callers) +=
        sample.weight;
  const LocationInfo& leaf = catalog_.leaf_of(sample.stack);
  if (leaf.module >= cpu_by_module_.size()) cpu_by_module_.resize(leaf.module + 1);
  cpu_by_module_[leaf.module] += sample.weight;
  // What a stripped runtime does is known without its names.
  if (leaf.is_nameless && role == Role::work) nameless_[leaf.module] += sample.weight;
  if (leaf.shared != 0) shared_[leaf.shared] += sample.weight;
}

void SampleTables::end_samples() {
  writing_totals_ = std::async(std::launch::async, [this] { totals_.flush(); });
}

void SampleTables::finish(RunTables& run_tables) {
  if (writing_totals_.valid()) writing_totals_.get();
  totals_.flush();
  writer_.finish();
  rows_.flush();
  blocks_.flush();
  run_tables.add_events(events_);
  for (size_t kind = 0; kind < stack_kinds_.size(); ++kind)
    run_tables.add_meta(fmt::format("{}_stacks", kStackKindNames[kind]), stack_kinds_[kind]);
  run_tables.add_meta("joined_stacks", joined_stacks_);
  run_tables.add_meta("preempted_ns", preempted_);
  run_tables.add_meta("parallel_wall_ns", parallel_wall_);
  run_tables.add_meta("overhead_ns", facts_.overhead);

  for (const auto& [module, cpu] : nameless_)
    facts_.nameless_by_module[catalog_.name_of_module(module)] += cpu;
  for (const auto& [function, cpu] : shared_) facts_.shared_by_name[catalog_.function(function).name] += cpu;
  for (uint32_t module = 1; module < cpu_by_module_.size(); ++module)
    facts_.cpu_by_module_key[catalog_.module(module).key()] += cpu_by_module_[module];
  facts_.totals.partial_stacks = stack_kinds_[static_cast<size_t>(StackKind::partial)];
}

}  // namespace candor
