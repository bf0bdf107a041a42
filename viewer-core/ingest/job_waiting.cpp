#include "viewer-core/ingest/job_waiting.h"

#include <algorithm>

namespace candor {
namespace {

constexpr Nanos kTolerableSkew = 20 * kMillisecond;  // Ranks do not leave MPI_Init at quite the same time.

/// No rank leaves MPI_Init before all have entered it, so every clock should show about the same time then.
void check_clocks(const std::map<JobWaiting::Clock, JobWaiting::Departure>& departures, IngestFacts& facts) {
  Nanos latest_start = 0;
  Nanos earliest_end = INT64_MAX;
  for (const auto& [clock, first] : departures) {
    const bool has_several_hosts = departures.begin()->first.first != departures.rbegin()->first.first;
    if (!first.was_seen && has_several_hosts)
      facts.blame_doubts.insert("the nodes' clocks could not be compared, since MPI_Init has no samples");
    if (!first.was_seen) continue;
    latest_start = std::max(latest_start, first.time - first.uncertainty);
    earliest_end = std::min(earliest_end, first.time + first.uncertainty);
  }
  if (latest_start - kTolerableSkew > earliest_end) facts.clock_difference = latest_start - earliest_end;
}

}  // namespace

void JobWaiting::add(const JobWaiting& other) {
  if (pool && other.pool) pool->add(other.pool->bytes());
  if (!pool) pool = other.pool;
  blur.add(other.blur);
  any_call |= other.any_call;
  for (const auto& [clock, departure] : other.departures) departures[clock].keep_earlier(departure);
}

void JobWaiting::settle(IngestFacts& facts) {
  if (!pool || !any_call) return;
  check_clocks(departures, facts);
  clocks_agree = facts.clock_difference == 0;
  pool->settle();
}

void JobWaiting::write_blame(const Stretch& stretch, BlameTable& table) const {
  if (!pool || !any_call) return;
  if (stretch.call == MpiCall::none && clocks_agree) {
    const BlamePool::Claim whole = pool->blame(stretch.span(), BlamePool::State::busy);
    table.add(BlameKind::mpi, stretch, whole.times(stretch.threads()));
  }
  // What MPI_Finalize takes once all ranks are there is no waiting.
  if (stretch.call == MpiCall::other)
    table.add_unexplained(BlameKind::mpi, stretch,
                          clocks_agree ? pool->unexplained(stretch.span()).times(stretch.threads())
                                       : BlamePool::Claim{stretch.amount, 0});
}

}  // namespace candor
