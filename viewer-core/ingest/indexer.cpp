// Builds the index: chunks -> verify -> symbolize -> fold -> join -> weigh -> SQLite. One chunk is in memory
// at a time. Blame needs whole runs, so it reads back what has been written.
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <numeric>

#include "schemas/format/layout.h"
#include "viewer-core/ingest/catalog.h"
#include "viewer-core/ingest/index.h"
#include "viewer-core/ingest/jobs.h"
#include "viewer-core/ingest/joiner.h"
#include "viewer-core/ingest/lock_blame.h"
#include "viewer-core/ingest/python_folder.h"
#include "viewer-core/ingest/run_tables.h"
#include "viewer-core/ingest/sample_tables.h"
#include "viewer-core/ingest/team_blame.h"
#include "viewer-core/ingest/warnings.h"
#include "viewer-core/store/schema.h"

namespace candor {
namespace {

Events in_order_of_time(const Events& events) {
  std::vector<uint32_t> order(events.samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t i) { return events.samples[i].time; });
  Events sorted = events.pick(order);
  sorted.ticks = events.ticks;
  return sorted;
}

/// Time zero of the index, as CLOCK_REALTIME.
Nanos earliest_start(const std::vector<Recording>& recordings) {
  Nanos earliest = INT64_MAX;
  for (const Recording& recording : recordings)
    if (recording.run().start_realtime > 0) earliest = std::min(earliest, recording.run().start_realtime);
  return earliest;
}

class Indexer {
 public:
  Indexer(Database& database, const IndexSettings& settings, std::vector<std::string> events)
      : database_(database),
        settings_(settings),
        symbolizer_(settings.search),
        catalog_(database, symbolizer_, settings.spin_patterns),
        run_tables_(database),
        sample_tables_(database, catalog_, std::move(events), facts_),
        python_(catalog_),
        joiner_(catalog_, facts_),
        teams_(catalog_),
        stretches_(database, catalog_),
        blame_(database, catalog_),
        mpi_blame_(database, catalog_, teams_, blame_),
        team_blame_(database, catalog_, teams_, blame_, mpi_blame_) {}

  void run(Assembly& assembly) {
    std::vector<Recording>& recordings = assembly.recordings;
    facts_.losses = assembly.losses;
    for (const std::string& result : settings_.results) add_packed(result);
    for (const Recording& recording : recordings) all_chunks_ += recording.chunk_count();
    const Nanos origin = earliest_start(recordings);
    const auto offset_of = [&](const Run& run) {
      return std::max<Nanos>(run.start_realtime, origin) - origin;
    };
    for (const Recording& recording : recordings)
      end_ = std::max(end_, offset_of(recording.run()) + recording.manifest().end);
    for (Recording& recording : recordings) {
      const Run& run = recording.run();
      IngestFacts::Part& part = facts_.parts.emplace_back();
      part.offset = offset_of(run);
      if (recordings.size() > 1) {
        part.name = run.ranks > 0 ? fmt::format("rank {}", run.rank) : recording.folder();
        add_packed(recording.folder());
        if (const auto shared = current_index(recording.folder(), settings_))
          symbolizer_.add_packed(frames_of(*shared));
      }
      add_recording(recording, facts_.parts.size(), part);
    }
    finish();
  }

 private:
  void add_packed(const std::string& folder) {
    const auto bytes = read_file(folder + "/" + layout::kPacked, kMaxPackedFileBytes);
    symbolizer_.add_packed(decode_packed(bytes.value_or("")));
  }

  void add_recording(Recording& recording, uint32_t id, IngestFacts::Part& part) {
    symbolizer_.use_kept_names(recording.read_names());
    catalog_.begin_recording(id, job_rank(recording.run()));
    Audit audit;
    const uint32_t first_thread = catalog_.thread_end();
    const int64_t earlier_blocks = last_block(database_);
    add_chunks(recording, audit, part.offset);
    joiner_.end_recording();
    stretches_.end_recording();
    teams_.end_recording(first_thread);
    end_ = std::max(end_, part.offset + recording.manifest().end);
    team_blame_.add_recording(earlier_blocks, recording.run(), end_);
    part.manifest = recording.manifest();
    part.sampled = audit.sampled();
    facts_.totals.cpu += audit.sampled();

    for (const Unsampled& row : audit.settle(part.manifest)) {
      const uint32_t label = catalog_.label(std::string(row.gap->label));
      run_tables_.add_unsampled(id, row, label, part.offset);
      facts_.unsampled[row.gap] += row.cpu;
      facts_.totals.cpu += row.cpu;
      if (row.gap != &kLostGap) facts_.totals.unsampled_cpu += row.cpu;
    }
    run_tables_.add_recording(id, recording, part.offset);
  }

  /// This thread reads and verifies the next chunk while another puts the previous one into the database.
  void add_chunks(Recording& recording, Audit& audit, Nanos offset) {
    WallClock wall(recording.run().period);
    LockBlame locks(catalog_, blame_);
    const Manifest manifest = recording.manifest();  // A copy, since reading adds losses to the original
    const auto add_chunk = [&](Trace trace) {
      catalog_.adopt(trace);
      if (settings_.fold_interpreter) python_.fold(trace.events.samples);
      for (const MemoryReading& reading : trace.events.memory)
        if (reading.thread != 0)
          run_tables_.add_memory(catalog_.thread(reading.thread).process, reading, offset);
      Events events = in_order_of_time(trace.events);
      audit.add(events);
      const std::vector<bool> joined = join_workers(events.samples);
      sample_tables_.add(events, joined, wall, manifest, offset);
      if (manifest.run.waits) locks.add(events.samples, offset);
      if (!teams_.any_runtime()) return;
      for (const Sample& sample : events.samples) stretches_.add(sample, manifest, offset);
    };
    std::future<void> previous;
    recording.read_chunks([&](Chunk& chunk) {
      if (previous.valid()) previous.get();
      if (settings_.progress)
        settings_.progress(static_cast<double>(chunks_done_++) / static_cast<double>(all_chunks_));
      previous = std::async(std::launch::async, add_chunk, std::move(chunk.trace));
    });
    if (previous.valid()) previous.get();
    facts_.brief_spinning += wall.brief_spinning();
  }

  /// Returns which samples it joined. Without joining, it still learns who works for whom.
  std::vector<bool> join_workers(std::span<Sample> samples) {
    for (const Sample& sample : samples) teams_.observe(sample);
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

  void finish() {
    mpi_blame_.finish(facts_);
    blame_.flush();
    run_tables_.add_meta("thread_blame_blurred", team_blame_.blur().report("threads", facts_));
    run_tables_.add_meta("mpi_blame_blurred", mpi_blame_.blur().report("ranks", facts_));
    run_tables_.add_meta("idle_stack", catalog_.label("[idle]"));
    run_tables_.add_meta("partial_stack", catalog_.label("[partial stack]"));
    sample_tables_.finish(run_tables_);
    catalog_.finish();
    const Nanos slot = shared_wall_slot(database_, end_, facts_.parts.size());
    if (facts_.parts.size() > 1 && slot > kShortestSharedSlot) facts_.shared_wall_slot = slot;
    for (const Loss& loss : facts_.losses) run_tables_.add_loss(0, loss, 0);
    for (const auto& [key, name] : symbolizer_.gone()) facts_.debug_info_gone.push_back(name);
    facts_.debug_info_unreadable = symbolizer_.unreadable();
    run_tables_.add_warnings(compose_warnings(facts_));
    if (settings_.progress) settings_.progress(1);
  }

  const Database& database_;
  const IndexSettings& settings_;
  IngestFacts facts_;
  Symbolizer symbolizer_;
  Catalog catalog_;
  RunTables run_tables_;
  SampleTables sample_tables_;
  PythonFolder python_;
  Joiner joiner_;
  Teams teams_;
  StretchCutter stretches_;
  BlameTable blame_;
  MpiBlame mpi_blame_;
  TeamBlame team_blame_;
  Nanos end_ = 0;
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
