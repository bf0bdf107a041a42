#include "viewer-core/ingest/mpi_blame.h"

#include <algorithm>

namespace candor {
namespace {

constexpr Nanos kClockGrain = 10 * kMillisecond;
constexpr Nanos kTolerableSkew = 20 * kMillisecond;  // Ranks do not leave MPI_Init at quite the same time.

}  // namespace

void MpiBlame::begin_recording(const Run& run, Nanos period, Nanos end) {
  end_ = end;
  period_ = period;
  clock_ = {run.host, (run.start_realtime - run.start_monotonic) / kClockGrain};
  starting_threads_.clear();
}

MpiBlame::Call MpiBlame::call_of(const Stretch& stretch) const {
  const StackTraits& traits = catalog_.stack(stretch.stack).traits;
  if (!traits.is_in_mpi() || !teams_.part(stretch.thread).calls_mpi) return Call::none;
  // A stack that is cut short inside the library is in some call.
  if (traits.mpi_call == 0) return starting_threads_.contains(stretch.thread) ? Call::init : Call::other;
  const auto [entry, is_new] = calls_.try_emplace(catalog_.stack(traits.mpi_call).function, Call::other);
  if (is_new) {
    const std::string name = mpi_call_name(catalog_.function_of(traits.mpi_call).name);
    if (name == "MPI_Init" || name == "MPI_Init_thread") entry->second = Call::init;
    if (name == "MPI_Finalize") entry->second = Call::finalize;
  }
  return entry->second;
}

bool MpiBlame::is_waiting(const Stretch& stretch) const {
  const Call call = call_of(stretch);
  return call == Call::other || call == Call::finalize;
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

void MpiBlame::add(const Stretch& stretch) {
  const Call call = call_of(stretch);
  follow_start(stretch, call);
  const bool ends_start = stretch.stack == 0 && starting_threads_.contains(stretch.thread);
  if (call == Call::none && (ends_start || !is_busy(stretch))) return;
  stretches_.add(stretch);
  if (call == Call::init) return;
  if (!pool_) {
    const Nanos slot = BlamePool::slot_for(end_, period_);
    pool_.emplace(TimeSpan{0, end_}, slot);
    blur_.note_slot(slot);
  }
  const bool waiting = call != Call::none;
  any_call_ |= waiting;
  pool_->add(stretch.span(), waiting ? BlamePool::State::waiting : BlamePool::State::busy, stretch.threads());
  if (teams_.part(stretch.thread).calls_mpi) blur_.add(stretch, waiting);
}

void MpiBlame::follow_start(const Stretch& stretch, Call call) {
  if (call == Call::none && !teams_.part(stretch.thread).calls_mpi) return;
  std::optional<Stretch>& first = first_out_[clock_];
  if (call == Call::init) {
    starting_threads_.insert(stretch.thread);
  } else if (stretch.stack != 0 && starting_threads_.erase(stretch.thread) > 0) {
    if (!first || stretch.start < first->start) first = stretch;
  }
}

/// No rank leaves MPI_Init before all have entered it, so every clock should show about the same time then.
void MpiBlame::check_clocks(IngestFacts& facts) const {
  Nanos latest_start = 0;
  Nanos earliest_end = INT64_MAX;
  for (const auto& [clock, first] : first_out_) {
    const bool is_other_host = clock.first != first_out_.begin()->first.first;
    const bool has_other_hosts = is_other_host || clock.first != first_out_.rbegin()->first.first;
    if (!first && has_other_hosts)
      facts.blame_doubts.insert("the nodes' clocks could not be compared, since MPI_Init has no samples");
    if (!first) continue;
    const Nanos uncertainty = first->kind == Stretch::Kind::running ? first->length() : 0;
    latest_start = std::max(latest_start, first->start - uncertainty);
    earliest_end = std::min(earliest_end, first->start + uncertainty);
  }
  if (latest_start - kTolerableSkew > earliest_end) facts.clock_difference = latest_start - earliest_end;
}

void MpiBlame::finish(IngestFacts& facts) {
  stretches_.flush();
  if (!pool_ || !any_call_) return;
  check_clocks(facts);
  starting_threads_.clear();
  BlamePool& pool = *pool_;
  pool.settle();
  const bool clocks_agree = facts.clock_difference == 0;
  for_each_stretch(database_, kMpiStretches, [&](const Stretch& stretch) {
    const Call call = call_of(stretch);
    follow_start(stretch, call);
    if (call == Call::none && clocks_agree) {
      const BlamePool::Claim whole = pool.blame(stretch.span(), BlamePool::State::busy);
      table_.add(BlameKind::mpi, stretch, whole.times(stretch.threads()));
    }
    // What MPI_Finalize takes once all ranks are there is no waiting.
    if (call == Call::other)
      table_.add_unexplained(BlameKind::mpi, stretch,
                             clocks_agree ? pool.unexplained(stretch.span()).times(stretch.threads())
                                          : BlamePool::Claim{stretch.amount, 0});
  });
}

}  // namespace candor
