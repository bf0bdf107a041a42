// Writes the large tables of the index: samples, markers and the sums by stack.
#pragma once

#include <array>
#include <future>
#include <unordered_map>

#include "viewer-core/ingest/catalog.h"
#include "viewer-core/ingest/run_tables.h"
#include "viewer-core/ingest/stack_totals.h"
#include "viewer-core/ingest/thread_sums.h"
#include "viewer-core/store/background_writer.h"

namespace candor {

class SampleTables {
 public:
  /// `events` are those of all recordings. What is learnt about the samples goes to `facts`. With
  /// `sums`, the samples go there, and markers are left out.
  SampleTables(const Database& database, const Catalog& catalog, std::vector<std::string> events,
               IngestFacts& facts, ThreadSums* sums);

  /// The samples are in order of time and have the catalog's ids. `offset` is their recording's time zero.
  /// `joined` says for each whether its stack was.
  void add(const Events& events, const std::vector<bool>& joined, WallClock& wall, const Manifest& manifest,
           Nanos offset);
  /// Starts to write the sums by stack on another thread. No samples may follow.
  void end_samples();
  /// Completes the tables, their entries in `meta`, and the facts.
  void finish(RunTables& run_tables);

 private:
  /// Where one of a recording's counters goes. Recordings may order their events differently.
  struct CounterColumn {
    size_t position;
    double scale;  // Makes up for multiplexing
  };

  std::vector<CounterColumn> counter_columns(const Manifest& manifest, size_t counter_count) const;
  void add_row(const Sample& sample, const WallShare& share, int cores, std::span<const uint64_t> counters,
               Nanos offset);
  void write_row(std::span<const int64_t> row);
  bool is_recursive(uint32_t region) const;
  void add_marker(const Sample& marker, Nanos offset);
  void count(const Sample& sample, bool joined);

  const Catalog& catalog_;
  std::vector<std::string> events_;
  IngestFacts& facts_;
  ThreadSums* sums_;
  BulkInsert rows_;
  BlockWriter blocks_;
  BackgroundWriter writer_;  // Has those two until the end
  StackTotals totals_;
  RowInsert markers_;
  std::unordered_map<uint32_t, Nanos> nameless_;  // By module
  std::unordered_map<uint32_t, Nanos> shared_;    // By function
  std::vector<Nanos> cpu_by_module_;
  std::array<int64_t, std::size(kStackKindNames)> stack_kinds_{};
  int64_t joined_stacks_ = 0;
  Nanos parallel_wall_ = 0;
  Nanos preempted_ = 0;
  std::future<void> writing_totals_;  // Last, so that it ends before the rest
};

}  // namespace candor
