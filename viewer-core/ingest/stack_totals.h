// Sums by stack, so that a query without a filter reads no samples.
#pragma once

#include "schemas/format/trace.h"
#include "viewer-core/ingest/wall.h"
#include "viewer-core/store/blocks.h"

namespace candor {

class StackTotals {
 public:
  StackTotals(const Database& database, size_t counters);

  void add(const Sample& sample, const WallShare& share, int cores, std::span<const uint64_t> counters);
  /// For the stacks of two samples that are about to be added. Waiting for memory is most of the cost.
  /// GCC removes a call to a function that only prefetches, unless it is inlined first.
  [[gnu::always_inline]] void prefetch(uint32_t stack, uint32_t later) const {
    if (later < last_row_.size()) __builtin_prefetch(&last_row_[later]);
    if (stack < last_row_.size() && last_row_[stack] != 0) __builtin_prefetch(&rows_[last_row_[stack] - 1]);
  }
  /// A stack can have several rows.
  void flush();

 private:
  struct alignas(64) Row {
    uint32_t stack = 0;
    uint32_t other = 0;  // The stack's previous row, which ended another way; from 1
    uint32_t samples = 0;
    StackEnd end = StackEnd::exact;
    Nanos cpu = 0, wall = 0, wait = 0, busy = 0, underused = 0;
    double squares = 0;
  };

  size_t counters_;
  Statement insert_;
  BlockWriter blocks_;
  std::vector<uint32_t> last_row_;  // By stack; from 1
  std::vector<Row> rows_;
  std::vector<uint64_t> counter_sums_;
};

}  // namespace candor
