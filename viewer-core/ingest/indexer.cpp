#include "viewer-core/ingest/indexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <numeric>

#include "viewer-core/ingest/lock_blame.h"
#include "viewer-core/store/schema.h"

namespace candor {
namespace {

std::vector<uint32_t> order_of_time(std::span<const Sample> samples) {
  std::vector<uint32_t> order(samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t i) { return samples[i].time; });
  return order;
}

std::string name_among_others(const Recording& recording) {
  const Run& run = recording.run();
  return run.ranks > 0 ? fmt::format("rank {}", run.rank) : recording.folder();
}

}  // namespace

Indexer::Indexer(const Database& database, const IndexSettings& settings, const JobFrame& frame,
                 Symbolizer& symbolizer, IngestState& state, Detail detail)
    : database_(database),
      settings_(settings),
      frame_(frame),
      symbolizer_(symbolizer),
      state_(state),
      detail_(detail),
      catalog_(database, symbolizer, settings.spin_patterns),
      paths_(catalog_),
      sums_(database, frame.events.size(), [this](uint32_t stack) { return paths_.first_alike(stack); }),
      run_tables_(database),
      sample_tables_(database, catalog_, frame.events, state.facts, sums()),
      gpu_(database, catalog_, state.facts, detail == Detail::samples),
      python_(catalog_),
      joiner_(catalog_, state.facts),
      teams_(catalog_),
      stretches_(database, catalog_),
      blame_(
          database, [this](const std::string& name) { return catalog_.label(name); }, sums()),
      mpi_blame_(database, catalog_, teams_, state.waiting),
      team_blame_(database, catalog_, teams_, blame_, mpi_blame_, state.team_blur) {
  state.end = frame.end;
  // Every part of a job must have the same slots.
  if (frame.recordings > 1)
    state.waiting.pool.emplace(TimeSpan{0, frame.end}, BlamePool::slot_for(frame.end, frame.period));
}

void Indexer::add(Recording& recording, uint32_t id, const std::function<void(double)>& progress) {
  if (frame_.recordings > 1) symbolizer_.add_packed(recording.read_packed());
  symbolizer_.use_kept_names(recording.read_names());
  catalog_.begin_recording(id, job_rank(recording.run()));
  const Nanos offset = frame_.offset_of(recording.run());
  const uint32_t first_thread = catalog_.thread_end();
  const int64_t earlier_blocks = last_block(database_);
  Audit audit;
  add_chunks(recording, audit, offset, progress);
  // The database would be idle while blame within teams is worked out.
  const bool is_last = id == frame_.recordings;
  if (is_last && teams_.any_runtime()) sample_tables_.end_samples();
  joiner_.end_recording();
  const StretchExtent extent = stretches_.end_recording();
  teams_.end_recording(first_thread);
  state_.end = std::max(state_.end, offset + recording.manifest().end);
  team_blame_.add_recording(earlier_blocks, extent, recording.run(), state_.end);
  mpi_blame_.flush();
  delete_blocks_after(database_, kAllStretches, earlier_blocks);
  add_audit(recording, id, audit, offset);
  run_tables_.add_recording(id, recording, offset);
}

/// This thread reads and verifies the next chunk while another puts the previous one into the database.
void Indexer::add_chunks(Recording& recording, Audit& audit, Nanos offset,
                         const std::function<void(double)>& progress) {
  WallClock wall(recording.run().period);
  LockBlame locks(catalog_, blame_);
  const Manifest manifest = recording.manifest();  // A copy, since reading adds losses to the original
  const auto add_chunk = [&](Trace trace, const std::vector<uint32_t>& order) {
    catalog_.adopt(trace);
    if (settings_.fold_interpreter) {
      for (Sample& sample : trace.events.samples) sample.stack = python_.fold(sample.stack);
      for (GpuSpan& span : trace.events.gpu) span.stack = python_.fold(span.stack);
    }
    for (const GpuSpan& span : trace.events.gpu) gpu_.add(span, offset);
    for (const MemoryReading& reading : trace.events.memory)
      if (reading.thread != 0)
        run_tables_.add_memory(catalog_.thread(reading.thread).process, reading, offset);
    Events events = trace.events.pick(order);
    events.ticks = std::move(trace.events.ticks);
    audit.add(events);
    const std::vector<bool> joined = join_workers(events.samples);
    sample_tables_.add(events, joined, wall, manifest, offset);
    if (manifest.run.waits) locks.add(events.samples, offset);
    if (!teams_.any_runtime()) return;
    for (size_t i = 0; i < events.samples.size(); ++i) {
      catalog_.prefetch_ahead(events.samples, i);
      stretches_.add(events.samples[i], manifest, offset);
    }
  };
  std::future<void> previous;
  recording.read_chunks([&](Chunk& chunk) {
    std::vector<uint32_t> order = order_of_time(chunk.trace.events.samples);
    if (previous.valid()) previous.get();
    if (progress) progress(chunk.id.first / std::max<double>(manifest.end_sequence, chunk.id.first + 1.0));
    // With no chunk left to read meanwhile, another thread would only cost time.
    const bool is_last = chunk.id.last + 1 == manifest.end_sequence;
    previous = std::async(is_last ? std::launch::deferred : std::launch::async, add_chunk,
                          std::move(chunk.trace), std::move(order));
  });
  if (previous.valid()) previous.get();
  state_.facts.brief_spinning += wall.brief_spinning();
}

/// Returns which samples it joined. Without joining, it still learns who works for whom.
std::vector<bool> Indexer::join_workers(std::span<Sample> samples) {
  for (size_t i = 0; i < samples.size(); ++i) {
    catalog_.prefetch_ahead(samples, i);
    teams_.observe(samples[i]);
  }
  std::vector<bool> joined(samples.size());
  if (!teams_.any_runtime() && !catalog_.has_blas_workers()) return joined;
  const std::vector<uint32_t> primaries = joiner_.join(samples, settings_.join);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (primaries[i] == 0) continue;
    teams_.note_primary(samples[i].thread, primaries[i]);
    joined[i] = settings_.join;
  }
  return joined;
}

void Indexer::add_audit(const Recording& recording, uint32_t id, const Audit& audit, Nanos offset) {
  IngestFacts& facts = state_.facts;
  const Manifest& manifest = recording.manifest();
  facts.parts.push_back({.name = frame_.recordings > 1 ? name_among_others(recording) : "",
                         .offset = offset,
                         .sampled = audit.sampled(),
                         .losses = manifest.losses,
                         .first_sequence = manifest.first_sequence,
                         .bytes_offered = manifest.bytes_offered,
                         .max_raw = manifest.run.max_raw,
                         .period = manifest.run.period});
  if (const std::optional<Loss> stolen = notable_steal_time(manifest.cpu))
    facts.parts.back().losses.push_back(*stolen);
  facts.totals.cpu += audit.sampled();
  for (const Unsampled& row : audit.settle(manifest)) {
    run_tables_.add_unsampled(id, row, catalog_.label(std::string(row.gap->label)), offset);
    facts.unsampled[std::ranges::find(kGaps, row.gap) - std::begin(kGaps)] += row.cpu;
    facts.totals.cpu += row.cpu;
    if (row.gap != &kLostGap) facts.totals.unsampled_cpu += row.cpu;
  }
}

void Indexer::add_mpi_blame(const JobWaiting& job) {
  if (!job.any_call) return;
  for_each_stretch(database_, kMpiStretches,
                   [&](const Stretch& stretch) { job.write_blame(stretch, blame_); });
}

void Indexer::finish() {
  blame_.flush();
  sums_.flush();
  run_tables_.add_meta("is_summary", detail_ == Detail::sums);
  run_tables_.add_meta("idle_stack", catalog_.label("[idle]"));
  run_tables_.add_meta("partial_stack", catalog_.label("[partial stack]"));
  sample_tables_.finish(run_tables_);
  gpu_.finish(run_tables_);
  catalog_.finish();
  state_.facts.debug_info_gone = symbolizer_.gone();
  state_.facts.debug_info_unreadable = symbolizer_.unreadable();
}

void build_index(Database& database, const IndexSettings& settings) {
  Assembly assembly = assemble(settings.results);
  const JobFrame frame = frame_of(assembly.recordings);
  create_schema(database, frame.events.size());
  Symbolizer symbolizer(settings.search);
  for (const std::string& result : settings.results)
    symbolizer.add_packed(read_packed_frames(*open_result(result), result));
  IngestState state{.facts = {.losses = assembly.losses}};
  Indexer indexer(database, settings, frame, symbolizer, state, Detail::samples);
  for (uint32_t done = 0; done < frame.recordings; ++done) {
    indexer.add(assembly.recordings[done], done + 1, [&](double part) {
      if (settings.progress) settings.progress((done + part) / static_cast<double>(frame.recordings));
    });
  }
  state.waiting.settle(state.facts);
  indexer.add_mpi_blame(state.waiting);
  indexer.finish();
  state.conclude(database);
  if (settings.progress) settings.progress(1);
}

}  // namespace candor
