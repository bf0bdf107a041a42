#include "viewer-core/ingest/teams.h"

namespace candor {

void Teams::observe(const Sample& sample) {
  if (is_marker(sample.kind)) return;
  const StackInfo& stack = catalog_.stack(sample.stack);
  any_runtime_ = any_runtime_ || catalog_.process_of(sample.thread).rank.has_value();
  if (!stack.is_worker && !stack.calls_pool && !stack.traits.is_in_mpi() && !stack.traits.waits_for_threads())
    return;
  any_runtime_ = true;
  if (sample.thread >= parts_.size()) parts_.resize(catalog_.thread_end());
  ThreadPart& part = parts_[sample.thread];
  part.calls_mpi |= stack.traits.mpi_call != 0;
  if (stack.traits.runtime == Runtime::user)
    spinning_processes_.insert(catalog_.thread(sample.thread).process);
  if (kind_of(sample.end) != StackKind::partial) part.is_worker |= stack.is_worker;
}

void Teams::note_primary(uint32_t worker, uint32_t primary) {
  if (worker < parts_.size() && parts_[worker].is_worker) parts_[worker].last_primary = primary;
}

/// Zero for a thread that is not known to serve one.
uint32_t Teams::primary_of(uint32_t thread) const {
  const ThreadPart& part = parts_[thread];
  if (part.last_primary != 0) return part.last_primary;
  const CatalogThread& row = catalog_.thread(thread);
  // A worker that never had work, or a thread that may be spinning for any other
  if (!part.is_worker && !spinning_processes_.contains(row.process)) return 0;
  const uint32_t creator = catalog_.find_thread(row.process, row.creator_tid);
  if (part.is_worker && creator != 0 && !parts_[creator].is_worker) return creator;
  const uint32_t main_thread = catalog_.find_thread(row.process, catalog_.process_of(thread).pid);
  if (main_thread != 0) return main_thread;
  uint32_t first_of_process = 1;
  while (catalog_.thread(first_of_process).process != row.process) ++first_of_process;
  return first_of_process;
}

void Teams::end_recording(uint32_t first_thread) {
  parts_.resize(catalog_.thread_end());
  for (uint32_t thread = first_thread; thread < parts_.size(); ++thread) {
    const uint32_t primary = primary_of(thread);
    if (primary == 0 || primary == thread) continue;
    catalog_.set_team(thread, primary);
    catalog_.set_team(primary, primary);
    parts_[primary].is_primary |= parts_[thread].is_worker;
  }
  any_runtime_ = false;
}

}  // namespace candor
