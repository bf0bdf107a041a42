#include "viewer-core/ingest/thread_sums.h"

#include <algorithm>
#include <bit>

namespace candor {

void FunctionPaths::add_next_stack() {
  const uint32_t stack = first_alike_.size();
  const StackTraits& traits = catalog_.stack(stack).traits;
  uint32_t mpi_entry = 0;
  if (traits.is_in_mpi()) mpi_entry = traits.mpi_call != 0 ? traits.mpi_call : traits.runtime_entry;
  const uint32_t mpi_site = catalog_.node(mpi_entry).parent;
  const uint32_t caller = first_alike_[catalog_.node(stack).parent];
  const uint32_t path = paths_.intern({{caller, catalog_.leaf_of(stack).functions, mpi_site}});
  if (path == first_of_path_.size()) first_of_path_.push_back(stack);
  first_alike_.push_back(first_of_path_[path]);
}

ThreadSums::ThreadSums(const Database& database, size_t counters, FirstAlike first_alike)
    : first_alike_(std::move(first_alike)),
      totals_(database, thread_totals_layout(counters)),
      cores_(database, kCoreTotals),
      mpi_(database, kMpiTotals),
      thread_blame_(database, kThreadBlame),
      stack_blame_(database, kStackBlame) {}

void ThreadSums::add_sample(const Sample& sample, const WallShare& share, bool is_useful, double cores,
                            std::span<const uint64_t> counters) {
  const Nanos cpu = sample.kind == SampleKind::cpu ? sample.weight : 0;
  const Nanos wait = sample.kind == SampleKind::wait ? sample.weight : 0;
  const int busy_cores = std::min<int>(share.working, whole_cores(cores));
  const std::span<int64_t> sums =
      totals_.sums_of({{sample.thread, first_alike_(sample.stack), static_cast<uint32_t>(sample.end)}});
  sums[ThreadSum::samples] += wait == 0;
  sums[ThreadSum::cpu] += cpu;
  sums[ThreadSum::wall] += share.wall;
  sums[ThreadSum::wait] += wait;
  sums[ThreadSum::preempted] += sample.preempted;
  sums[ThreadSum::busy] += share.wall * busy_cores;
  sums[ThreadSum::underused] += busy_cores < cores ? share.wall : 0;
  const double square = static_cast<double>(cpu) * static_cast<double>(cpu);
  int64_t& squares = sums[ThreadSum::cpu_squares];
  squares = std::bit_cast<int64_t>(std::bit_cast<double>(squares) + square);
  for (size_t i = 0; i < counters.size(); ++i)
    sums[ThreadSum::counters + i] += static_cast<int64_t>(counters[i]);
  if (cpu == 0) return;

  const auto state = static_cast<uint32_t>(core_state(is_useful, sample.runnable, cores));
  const std::span<int64_t> on_core = cores_.sums_of({{sample.thread, 0, sample.cpu, state}});
  on_core[CoreSum::cpu] += cpu;
  on_core[CoreSum::preempted] += sample.preempted;
  on_core[CoreSum::preempted_for_each_runnable] += sample.preempted / std::max<int>(sample.runnable, 1);
}

void ThreadSums::add_blame(BlameKind kind, const Stretch& row, BlamePool::Claim claim) {
  const auto add_to = [&](SumTable& table, uint32_t thread, uint32_t stack) {
    const std::span<int64_t> sums =
        table.sums_of({{thread, stack, static_cast<uint32_t>(row.stack_end), static_cast<uint32_t>(kind)}});
    sums[BlameSum::blame] += claim.amount;
    sums[BlameSum::saving] += claim.saving;
  };
  add_to(thread_blame_, row.thread, first_alike_(row.stack));
  add_to(stack_blame_, 0, row.stack);
}

void ThreadSums::add_time_in_mpi(const Stretch& stretch) {
  const std::span<int64_t> sums =
      mpi_.sums_of({{stretch.thread, first_alike_(stretch.stack), static_cast<uint32_t>(stretch.stack_end)}});
  sums[MpiSum::elapsed] += stretch.length();
  sums[MpiSum::inferred] += stretch.is_gap() ? stretch.length() : 0;
}

void ThreadSums::flush() {
  for (SumTable* table : {&totals_, &cores_, &mpi_, &thread_blame_, &stack_blame_}) table->flush();
}

}  // namespace candor
