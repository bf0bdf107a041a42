#include "viewer-core/job/parts.h"

#include "viewer-core/ingest/indexer.h"

namespace candor {
namespace {

constexpr const char* kFirstAlike = "first_alike";  // Blocks of one column, by stack

// Without samples, nothing asks when these were.
constexpr const char* kSumOverTime = R"(
CREATE TABLE unsampled_sums AS
  SELECT recording, min(start_ns) AS start_ns, max(end_ns) AS end_ns, stack, sum(cpu_ns) AS cpu_ns,
         sum(wall_ns) AS wall_ns
  FROM unsampled GROUP BY recording, stack ORDER BY min(rowid);
CREATE TABLE memory_peaks AS
  SELECT process, max(resident) AS resident, max(peak) AS peak FROM memory GROUP BY process;
CREATE TABLE labels (name TEXT, stack INT);
)";

/// What `blame_part` needs of the catalog.
void store_for_blame(const Database& database, Indexer& indexer) {
  RowInsert labels(database, "labels");
  for (const char* name : {kUnexplainedLabel, kBlockedLabel, kUnsampledLabel})
    labels.add({{"name", name}, {"stack", indexer.catalog().label(name)}});
  BlockWriter first_alike(database, kFirstAlike, 1);
  for (uint32_t stack = 0; stack < indexer.catalog().stack_end(); ++stack)
    first_alike.add({indexer.paths().first_alike(stack)});
  first_alike.flush();
}

}  // namespace

void store_bytes(const Database& database, const char* key, std::string_view bytes) {
  RowInsert(database, "meta").add({{"key", key}, {"value", Blob{bytes}}});
}

std::string stored_bytes(const Database& database, const char* key) {
  Statement row = database.prepare("SELECT value FROM meta WHERE key = :key");
  if (!row.with({{":key", key}}).step()) throw DamagedIndex(std::string("the index lacks its ") + key);
  return row.text(0);
}

Database open_part(const std::string& path) {
  Database part = Database::open_read_only(path);
  if (part.integer("SELECT count(*) FROM sqlite_master") == 0)
    throw DamagedIndex("a part of the index is empty");
  return part;
}

PartReducer::PartReducer(const IndexSettings& settings, const JobPlan& plan)
    : settings_(settings),
      plan_(plan),
      files_(open_result(settings.results[0])),
      symbolizer_(settings.search) {
  symbolizer_.add_packed(read_packed_frames(*files_, settings.results[0]));
}

void PartReducer::reduce_part(size_t part, Database& database) {
  const JobFrame& frame = plan_.frame;
  create_schema(database, frame.events.size());
  IngestState state;
  Indexer indexer(database, settings_, frame, symbolizer_, state, Detail::sums);
  const size_t first = part * plan_.recordings_per_part() + 1;
  for (size_t id = first; id < first + plan_.recordings_per_part() && id <= frame.recordings; ++id) {
    Recording recording = plan_.open(settings_.results[0], files_, id);
    indexer.add(recording, id);
  }
  database.execute(kSumOverTime);
  store_for_blame(database, indexer);
  indexer.finish();
  store_bytes(database, kStateKey, state.encode());
  symbolizer_.add_packed(frames_of(database));
}

IngestState add_states(const JobPlan& plan, const std::vector<std::string>& part_paths) {
  IngestState state{.facts = {.losses = plan.losses}};
  for (const std::string& path : part_paths)
    state.add(IngestState::decode(stored_bytes(open_part(path), kStateKey)));
  state.waiting.settle(state.facts);
  return state;
}

void blame_part(const Database& part, const JobWaiting& job, Database& database) {
  std::vector<uint32_t> first_alike;
  for_each_block(part, kFirstAlike, 1, [&](const Block& block) {
    for (size_t row = 0; row < block.rows(); ++row) first_alike.push_back(block.at(row, 0));
  });
  const auto label = [&](const std::string& name) -> uint32_t {
    Statement row = part.prepare("SELECT stack FROM labels WHERE name = :name");
    return required_id(row.with({{":name", name}}).step() ? row.integer(0) : 0, first_alike.size());
  };
  create_schema(database, 0);
  ThreadSums sums(database, 0,
                  [&](uint32_t stack) { return first_alike[checked_id(stack, first_alike.size())]; });
  BlameTable table(database, label, &sums);
  for_each_stretch(part, kMpiStretches, [&](const Stretch& stretch) {
    job.write_blame(stretch, table);
    if (stretch.call != MpiCall::none) sums.add_time_in_mpi(stretch);
  });
  sums.flush();
}

}  // namespace candor
