#include "viewer-core/ingest/mpi_blame.h"

#include <algorithm>

namespace candor {
namespace {

constexpr Nanos kClockGrain = 10 * kMillisecond;

}  // namespace

void MpiBlame::begin_recording(const Run& run, Nanos period, Nanos end) {
  end_ = end;
  period_ = period;
  clock_ = {run.host, (run.start_realtime - run.start_monotonic) / kClockGrain};
  departure_ = nullptr;
  starting_threads_.clear();
}

MpiCall MpiBlame::call_of(const Stretch& stretch) const {
  const StackTraits& traits = catalog_.stack(stretch.stack).traits;
  if (!traits.is_in_mpi() || !teams_.part(stretch.thread).calls_mpi) return MpiCall::none;
  // A stack that is cut short inside the library is in some call.
  if (traits.mpi_call == 0)
    return starting_threads_.contains(stretch.thread) ? MpiCall::init : MpiCall::other;
  const auto [entry, is_new] = calls_.try_emplace(catalog_.stack(traits.mpi_call).function, MpiCall::other);
  if (is_new) {
    const std::string name = mpi_call_name(catalog_.function_of(traits.mpi_call).name);
    if (name == "MPI_Init" || name == "MPI_Init_thread") entry->second = MpiCall::init;
    if (name == "MPI_Finalize") entry->second = MpiCall::finalize;
  }
  return entry->second;
}

bool MpiBlame::is_waiting(const Stretch& stretch) const {
  const MpiCall call = call_of(stretch);
  return call == MpiCall::other || call == MpiCall::finalize;
}

/// For a stretch outside MPI calls.
bool MpiBlame::is_busy(const Stretch& stretch) const {
  const StackTraits& traits = catalog_.stack(stretch.stack).traits;
  if (stretch.amount == 0 || (!traits.is_useful() && traits.role != Role::gpu_wait)) return false;
  const CatalogThread& thread = catalog_.thread(stretch.thread);
  const uint32_t leader = thread.team != 0 ? thread.team : stretch.thread;
  if (teams_.part(stretch.thread).calls_mpi || teams_.part(leader).calls_mpi) return true;
  // A rank that is always the last may have no sample in MPI. A script that only waits for it has none
  // either.
  return stretch.kind == Stretch::Kind::running && catalog_.process_of(stretch.thread).rank.has_value();
}

void MpiBlame::add(Stretch stretch) {
  stretch.call = call_of(stretch);
  follow_start(stretch);
  const bool ends_start = stretch.stack == 0 && starting_threads_.contains(stretch.thread);
  if (stretch.call == MpiCall::none && (ends_start || !is_busy(stretch))) return;
  stretches_.add(stretch);
  if (stretch.call == MpiCall::init) return;
  if (!waiting_.pool) waiting_.pool.emplace(TimeSpan{0, end_}, BlamePool::slot_for(end_, period_));
  BlamePool& pool = *waiting_.pool;
  waiting_.blur.note_slot(pool.slot_length());
  const bool waiting = stretch.call != MpiCall::none;
  waiting_.any_call |= waiting;
  pool.add(stretch.span(), waiting ? BlamePool::State::waiting : BlamePool::State::busy, stretch.threads());
  if (teams_.part(stretch.thread).calls_mpi) blur_.add(stretch, waiting);
}

void MpiBlame::follow_start(const Stretch& stretch) {
  if (stretch.call == MpiCall::none && !teams_.part(stretch.thread).calls_mpi) return;
  if (!departure_) departure_ = &waiting_.departures[clock_];
  if (stretch.call == MpiCall::init) {
    starting_threads_.insert(stretch.thread);
  } else if (stretch.stack != 0 && starting_threads_.erase(stretch.thread) > 0) {
    const Nanos uncertainty = stretch.kind == Stretch::Kind::running ? stretch.length() : 0;
    departure_->keep_earlier({true, stretch.start, uncertainty});
  }
}

}  // namespace candor
