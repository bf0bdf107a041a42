// Builds the index: chunks -> verify -> symbolize -> weigh -> SQLite. One chunk is in memory at a time.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <future>
#include <numeric>

#include "schemas/format/layout.h"
#include "viewer-core/ingest/catalog.h"
#include "viewer-core/ingest/index.h"
#include "viewer-core/ingest/jobs.h"
#include "viewer-core/ingest/stack_totals.h"
#include "viewer-core/ingest/warnings.h"
#include "viewer-core/store/schema.h"

namespace candor {
namespace {

constexpr size_t kLookAhead = 8;

Events in_order_of_time(const Events& events) {
  std::vector<uint32_t> order(events.samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t i) { return events.samples[i].time; });
  Events sorted = events.pick(order);
  sorted.ticks = events.ticks;
  return sorted;
}

class Indexer {
 public:
  Indexer(Database& database, const IndexSettings& settings, std::vector<std::string> events)
      : database_(database),
        settings_(settings),
        events_(std::move(events)),
        symbolizer_(settings.search),
        catalog_(database, symbolizer_),
        samples_(database, "samples", SampleColumn::counters + events_.size()),
        totals_(database, events_.size()) {}

  void run(Assembly& assembly) {
    std::vector<Recording>& recordings = assembly.recordings;
    findings_.losses = assembly.losses;
    for (const std::string& result : settings_.results) add_packed(result);
    Nanos origin = INT64_MAX;
    for (const Recording& recording : recordings) {
      if (recording.run().start_realtime > 0) origin = std::min(origin, recording.run().start_realtime);
      all_chunks_ += recording.chunk_count();
    }
    for (Recording& recording : recordings) {
      const Run& run = recording.run();
      Findings::Part& part = findings_.parts.emplace_back();
      part.offset = std::max<Nanos>(run.start_realtime, origin) - origin;
      if (recordings.size() > 1)
        part.name = run.ranks > 0 ? fmt::format("rank {}", run.rank) : recording.folder();
      if (recordings.size() > 1) {
        add_packed(recording.folder());
        if (const auto shared = current_index(recording.folder(), settings_))
          symbolizer_.add_packed(frames_of(*shared));
      }
      add_recording(recording, findings_.parts.size(), part);
    }
    finish();
  }

 private:
  void add_packed(const std::string& folder) {
    symbolizer_.add_packed(
        decode_packed(read_file(folder + "/" + layout::kPacked, kMaxPackedFileBytes).value_or("")));
  }

  void add_recording(Recording& recording, uint32_t id, Findings::Part& part) {
    const Run& run = recording.run();
    const auto rank = run.ranks > 0 ? std::optional(run.rank) : std::nullopt;
    symbolizer_.use_kept_names(recording.read_names());
    catalog_.begin_recording(id, rank);
    Audit audit;
    WallClock wall(run.period);
    // The next chunk is read and verified while this one goes into the database.
    const Manifest before_reading = recording.manifest();
    const auto add_chunk = [&](Trace trace) {
      catalog_.adopt(trace);
      const Events events = in_order_of_time(trace.events);
      audit.add(events);
      add_samples(events, wall, before_reading, part.offset);
    };
    std::future<void> previous;
    recording.read_chunks([&](Chunk& chunk) {
      if (previous.valid()) previous.get();
      if (settings_.progress)
        settings_.progress(static_cast<double>(chunks_done_++) / static_cast<double>(all_chunks_));
      previous = std::async(std::launch::async, add_chunk, std::move(chunk.trace));
    });
    if (previous.valid()) previous.get();
    part.manifest = recording.manifest();
    part.sampled = audit.sampled();
    findings_.brief_spinning += wall.brief_spinning();
    findings_.totals.cpu += audit.sampled();

    const Manifest& manifest = part.manifest;
    Statement unsampled = database_.prepare("INSERT INTO unsampled VALUES (?,?,?,?,?,?)");
    for (const Unsampled& row : audit.settle(manifest)) {
      unsampled.run(id, row.start + part.offset, row.end + part.offset,
                    catalog_.label(std::string(row.gap->label)), row.cpu, row.wall);
      findings_.unsampled[row.gap] += row.cpu;
      findings_.totals.cpu += row.cpu;
      findings_.totals.unsampled_cpu += row.gap == &kLostGap ? 0 : row.cpu;
    }
    for (const Loss& loss : manifest.losses) add_loss(id, loss, part.offset);
    database_.prepare("INSERT INTO recordings VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)")
        .run(id, recording.folder(), run.command, run.host, run.architecture, run.kernel, run.sampler, rank,
             run.start_realtime, part.offset, part.offset + manifest.end, run.period,
             static_cast<double>(run.cores), run.waits,
             manifest.closed ? std::optional(manifest.exit_code) : std::nullopt, manifest.signal,
             recording.raw_bytes(), run.max_raw, run.kernel_frames, run.window,
             manifest.pace * (1 + manifest.cpu.stolen_ratio()));
  }

  void add_loss(uint32_t recording, const Loss& loss, Nanos offset) {
    database_.prepare("INSERT INTO losses VALUES (?,?,?,?,?,?,?,?)")
        .run(recording, describe(loss.cause).name, loss.amount, loss.cpu, loss.start + offset,
             loss.end + offset, loss.thinned, loss.detail);
  }

  void add_samples(const Events& events, WallClock& wall, const Manifest& manifest, Nanos offset) {
    const Run& run = manifest.run;
    std::vector<double> scales(manifest.counter_scales.begin(), manifest.counter_scales.end());
    scales.resize(kMaxCounters, 1);
    std::vector<bool> useful(events.samples.size());
    for (size_t i = 0; i < useful.size(); ++i) {
      const Sample& sample = events.samples[i];
      useful[i] = catalog_.role(sample.stack) == Role::work;
      if (!is_marker(sample.kind) && sample.kind != SampleKind::wait) count(sample);
    }
    const std::vector<WallShare> shares = wall.weigh(events.samples, useful);
    const int cores = whole_cores(run.cores);
    std::vector<size_t> columns;  // Recordings may order their events differently.
    for (size_t i = 0; i < std::min(run.events.size(), events.counter_count); ++i)
      columns.push_back(std::ranges::find(events_, run.events[i]) - events_.begin());
    std::vector<uint64_t> counters(events_.size());

    for (size_t i = 0; i < shares.size(); ++i) {
      const Sample& sample = events.samples[i];
      if (is_marker(sample.kind)) {
        add_marker(sample, offset);
        continue;
      }
      for (size_t j = 0; j < columns.size(); ++j)
        counters[columns[j]] = std::llround(static_cast<double>(events.counters_of(i)[j]) * scales[j]);
      if (i + 2 * kLookAhead < shares.size())
        totals_.prefetch(events.samples[i + kLookAhead].stack, events.samples[i + 2 * kLookAhead].stack);
      samples_.cover(sample.time + offset - (sample.kind == SampleKind::wait ? sample.weight : 0),
                     sample.time + offset);
      samples_.add({sample.time + offset, sample.thread, sample.cpu, sample.stack,
                    static_cast<int64_t>(sample.end), std::min<int>(shares[i].working, cores),
                    sample.kind == SampleKind::cpu ? sample.weight : 0, shares[i].wall,
                    sample.kind == SampleKind::wait ? sample.weight : 0, sample.preempted, sample.region},
                   counters);
      totals_.add(sample, shares[i], cores, counters);
      if (shares[i].working > 1) parallel_wall_ += shares[i].wall;
    }
  }

  void add_marker(const Sample& marker, Nanos offset) {
    const bool is_value = marker.kind == SampleKind::value;
    insert_marker_.run(
        marker.time + offset - marker.weight, marker.time + offset, marker.thread,
        kMarkerKindNames[static_cast<size_t>(marker.kind) - static_cast<size_t>(SampleKind::region)],
        marker.stack, is_value ? 1 : marker.value,
        is_value ? std::optional(std::bit_cast<double>(marker.value)) : std::nullopt);
  }

  void count(const Sample& sample) {
    ++findings_.totals.samples;
    ++stack_kinds_[static_cast<size_t>(kind_of(sample.end))];
    findings_.frame_pointer_stacks += sample.frame_pointers;
    const Role role = catalog_.role(sample.stack);
    if (role == Role::gpu_wait) findings_.gpu_wait += sample.weight;
    if (role == Role::overhead) findings_.overhead += sample.weight;
    // What a stripped runtime does is known without its names.
    if (const uint32_t module = catalog_.nameless_module(sample.stack); module != 0 && role == Role::work)
      nameless_[module] += sample.weight;
  }

  void finish() {
    Statement meta = database_.prepare("INSERT INTO meta VALUES (?,?)");
    for (size_t kind = 0; kind < std::size(stack_kinds_); ++kind)
      meta.run(fmt::format("{}_stacks", kStackKindNames[kind]), stack_kinds_[kind]);
    meta.run(std::string("idle_stack"), catalog_.label("[idle]"));
    meta.run(std::string("partial_stack"), catalog_.label("[partial stack]"));
    meta.run(std::string("parallel_wall_ns"), parallel_wall_);
    meta.run(std::string("overhead_ns"), findings_.overhead);
    for (size_t i = 0; i < events_.size(); ++i)
      database_.prepare("INSERT INTO events VALUES (?,?)").run(i, events_[i]);
    samples_.flush();
    totals_.flush();
    catalog_.finish();

    for (const auto& [module, cpu] : nameless_)
      findings_.nameless_by_module[catalog_.name_of_module(module)] += cpu;
    for (const Loss& loss : findings_.losses) add_loss(0, loss, 0);
    findings_.totals.partial_stacks = stack_kinds_[static_cast<size_t>(StackKind::partial)];
    for (const auto& [key, name] : symbolizer_.gone()) findings_.debug_info_gone.push_back(name);
    Statement insert = database_.prepare("INSERT OR IGNORE INTO warnings VALUES (?,?,?,?,?)");
    for (const Warning& warning : compose_warnings(findings_)) {
      const CauseInfo& info = describe(warning.cause);
      insert.run(info.name, severity_name(info.severity), warning.message, warning.remedy, warning.share);
    }
    if (settings_.progress) settings_.progress(1);
  }

  Database& database_;
  const IndexSettings& settings_;
  std::vector<std::string> events_;
  Symbolizer symbolizer_;
  Catalog catalog_;
  TwinTable samples_;
  StackTotals totals_;
  Statement insert_marker_ = database_.prepare("INSERT INTO marker_events VALUES (?,?,?,?,?,?,?)");
  Findings findings_;
  std::unordered_map<uint32_t, Nanos> nameless_;  // By module
  uint64_t stack_kinds_[std::size(kStackKindNames)] = {};
  Nanos parallel_wall_ = 0;
  size_t all_chunks_ = 0;
  size_t chunks_done_ = 0;
};

}  // namespace

void build_index(Database& database, const IndexSettings& settings) {
  Assembly assembly = assemble(settings.results);
  std::vector<std::string> events;
  for (const Recording& recording : assembly.recordings)
    for (const std::string& event : recording.run().events)
      if (std::ranges::count(events, event) == 0) events.push_back(event);
  create_schema(database, events.size());
  Indexer(database, settings, std::move(events)).run(assembly);
}

}  // namespace candor
