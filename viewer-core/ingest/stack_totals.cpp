#include "viewer-core/ingest/stack_totals.h"

#include <fmt/format.h>

#include <bit>

#include "viewer-core/store/schema.h"

namespace candor {

constexpr size_t kMaxTotalsInMemory = size_t{1} << 20;

StackTotals::StackTotals(const Database& database, size_t counters)
    : counters_(counters),
      insert_(
          database.prepare(fmt::format("INSERT INTO stack_totals VALUES ({})",
                                       fmt::join(std::vector(TotalColumn::counters + counters, '?'), ",")))),
      blocks_(database, "stack_totals", TotalColumn::counters + counters) {}

void StackTotals::add(const Sample& sample, const WallShare& share, int cores,
                      std::span<const uint64_t> counters) {
  if (sample.stack >= last_row_.size()) last_row_.resize(sample.stack + 1);
  uint32_t id = last_row_[sample.stack];
  while (id != 0 && rows_[id - 1].end != sample.end) id = rows_[id - 1].other;
  if (id == 0) {
    rows_.push_back({.stack = sample.stack, .other = last_row_[sample.stack], .end = sample.end});
    counter_sums_.resize(rows_.size() * counters_);
    id = last_row_[sample.stack] = rows_.size();
  }
  Row& row = rows_[id - 1];
  if (sample.kind == SampleKind::wait) {
    row.wait += sample.weight;
  } else {
    ++row.samples;
    row.cpu += sample.weight;
    row.squares += static_cast<double>(sample.weight) * static_cast<double>(sample.weight);
    row.wall += share.wall;
    row.busy += share.wall * std::min<int>(share.working, cores);
    row.underused += share.working < cores ? share.wall : 0;
  }
  for (size_t i = 0; i < counters_; ++i) counter_sums_[(id - 1) * counters_ + i] += counters[i];
  if (rows_.size() == kMaxTotalsInMemory || row.samples == UINT32_MAX) flush();
}

void StackTotals::flush() {
  // In the order of the stacks, which readers then visit from first to last.
  for (uint32_t& last : last_row_)
    for (; last != 0; last = rows_[last - 1].other) {
      const Row& row = rows_[last - 1];
      const auto end = static_cast<int64_t>(row.end);
      const auto counters = std::span(counter_sums_).subspan((last - 1) * counters_, counters_);
      insert_.with(row.stack, end, row.samples, row.cpu, row.wall, row.wait, row.busy, row.underused,
                   row.squares);
      for (int position = TotalColumn::counters; const uint64_t sum : counters) insert_.bind(++position, sum);
      insert_.step();
      blocks_.add({row.stack, end, row.samples, row.cpu, row.wall, row.wait, row.busy, row.underused,
                   std::bit_cast<int64_t>(row.squares)},
                  counters);
    }
  blocks_.flush();
  rows_.clear();
  counter_sums_.clear();
}

}  // namespace candor
