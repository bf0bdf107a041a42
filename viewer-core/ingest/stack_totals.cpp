#include "viewer-core/ingest/stack_totals.h"

#include <algorithm>
#include <bit>

#include "viewer-core/store/schema.h"

namespace candor {

constexpr size_t kMaxTotalsInMemory = size_t{1} << 20;

StackTotals::StackTotals(const Database& database, size_t counters)
    : counters_(counters),
      insert_(database, "stack_totals"),
      blocks_(database, "stack_totals", TotalColumn::counters + counters) {
  for (size_t i = 0; i < counters; ++i) event_columns_.push_back(event_column(i));
}

/// Adds the row if it is new.
uint32_t StackTotals::row_id(uint32_t stack, StackEnd end) {
  if (stack >= newest_row_.size()) newest_row_.resize(stack + 1);
  uint32_t& newest = newest_row_[stack];
  for (uint32_t id = newest; id != 0; id = rows_[id - 1].previous)
    if (rows_[id - 1].end == end) return id;
  rows_.push_back({.stack = stack, .previous = newest, .end = end});
  counter_sums_.resize(rows_.size() * counters_);
  newest = rows_.size();
  return newest;
}

std::span<uint64_t> StackTotals::counters_of(uint32_t id) {
  return std::span(counter_sums_).subspan((id - 1) * counters_, counters_);
}

void StackTotals::add(const Sample& sample, const WallShare& share, int cores,
                      std::span<const uint64_t> counters) {
  const uint32_t id = row_id(sample.stack, sample.end);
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
  const std::span<uint64_t> sums = counters_of(id);
  for (size_t i = 0; i < counters_; ++i) sums[i] += counters[i];
  if (rows_.size() == kMaxTotalsInMemory || row.samples == UINT32_MAX) flush();
}

void StackTotals::add(uint32_t stack, const Block& block, size_t row) {
  const auto at = [&](size_t column) { return block.at(row, column); };
  const auto end = static_cast<StackEnd>(at(TotalColumn::end));
  const int64_t samples = rows_[row_id(stack, end) - 1].samples + at(TotalColumn::samples);
  if (rows_.size() >= kMaxTotalsInMemory || samples > UINT32_MAX) flush();
  const uint32_t id = row_id(stack, end);
  Row& sum = rows_[id - 1];
  sum.samples += at(TotalColumn::samples);
  sum.cpu += at(TotalColumn::cpu);
  sum.wall += at(TotalColumn::wall);
  sum.wait += at(TotalColumn::wait);
  sum.busy += at(TotalColumn::busy);
  sum.underused += at(TotalColumn::underused);
  sum.squares += std::bit_cast<double>(at(TotalColumn::cpu_squares));
  for (size_t i = 0; i < counters_; ++i) counters_of(id)[i] += at(TotalColumn::counters + i);
}

void StackTotals::write_row(uint32_t id) {
  const Row& row = rows_[id - 1];
  const auto end = static_cast<int64_t>(row.end);
  const std::span<const uint64_t> counters = counters_of(id);
  values_ = {{"stack", row.stack},        {"stack_end", end},
             {"samples", row.samples},    {"cpu_ns", row.cpu},
             {"wall_ns", row.wall},       {"wait_ns", row.wait},
             {"busy_core_ns", row.busy},  {"underused_ns", row.underused},
             {"cpu_squares", row.squares}};
  for (size_t i = 0; i < counters_; ++i) values_.emplace_back(event_columns_[i], counters[i]);
  insert_.add_row(values_);
  // In the order of TotalColumn
  blocks_.add({row.stack, end, row.samples, row.cpu, row.wall, row.wait, row.busy, row.underused,
               std::bit_cast<int64_t>(row.squares)},
              counters);
}

void StackTotals::flush() {
  // In the order of the stacks, which readers then visit from first to last.
  for (uint32_t& newest : newest_row_) {
    for (uint32_t id = newest; id != 0; id = rows_[id - 1].previous) write_row(id);
    newest = 0;
  }
  blocks_.flush();
  rows_.clear();
  counter_sums_.clear();
}

}  // namespace candor
