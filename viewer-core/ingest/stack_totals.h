// Sums by stack, so that a query without a filter reads no samples.
//
// There is one row for each stack and way that it ended. Nearly every stack ends one way only, so the rows of
// a stack are a short linked list, and no hash table is needed:
//
//   newest_row_[stack] --> Row --previous--> Row --previous--> 0      (ids count from 1)
//
// Memory is bounded: when there are too many rows, all are written and the sums start again from nothing.
#pragma once

#include "schemas/format/trace.h"
#include "viewer-core/ingest/wall.h"
#include "viewer-core/store/blocks.h"

namespace candor {

class StackTotals {
 public:
  StackTotals(const Database& database, size_t counters);

  void add(const Sample& sample, const WallShare& share, int cores, std::span<const uint64_t> counters);
  /// Adds a row of the same table of another index, whose stack is `stack` here.
  void add(uint32_t stack, const Block& block, size_t row);
  /// For the stacks of two samples that are about to be added. Waiting for memory is most of the cost.
  /// GCC removes a call to a function that only prefetches, unless it is inlined first.
  [[gnu::always_inline]] void prefetch(uint32_t stack, uint32_t later) const {
    if (later < newest_row_.size()) __builtin_prefetch(&newest_row_[later]);
    if (stack < newest_row_.size() && newest_row_[stack] != 0)
      __builtin_prefetch(&rows_[newest_row_[stack] - 1]);
  }
  /// A stack can have several rows.
  void flush();

 private:
  struct alignas(64) Row {
    uint32_t stack = 0;
    uint32_t previous = 0;  // The stack's previous row, which ended another way; from 1
    uint32_t samples = 0;
    StackEnd end = StackEnd::exact;
    Nanos cpu = 0, wall = 0, wait = 0, busy = 0, underused = 0;
    double squares = 0;
  };

  uint32_t row_id(uint32_t stack, StackEnd end);
  std::span<uint64_t> counters_of(uint32_t id);
  void write_row(uint32_t id);

  size_t counters_;
  std::vector<std::string> event_columns_;
  RowInsert insert_;
  std::vector<NamedValue> values_;  // Reused from row to row
  BlockWriter blocks_;
  std::vector<uint32_t> newest_row_;  // By stack; from 1
  std::vector<Row> rows_;
  std::vector<uint64_t> counter_sums_;
};

}  // namespace candor
