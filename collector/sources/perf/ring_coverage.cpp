#include "collector/sources/perf/ring_coverage.h"

#include "collector/host/machine.h"

namespace candor {
namespace {

constexpr Nanos kCheckInterval = 250 * kMillisecond;
constexpr Nanos kMeasurable = kMillisecond;

// hwloc, in MPI_Init, visits every CPU for a moment. So little is left to the audit, and truncates nothing.
constexpr Nanos kLeastReported = 50 * kMillisecond;
constexpr double kLeastReportedShare = 0.01;

}  // namespace

RingCoverage::RingCoverage(const PerfStreams& streams)
    : streams_(streams), covers_the_machine_(streams.plan.cpu_count() >= present_cpus().size()) {
  if (covers_the_machine_) return;
  // The program may be running. Reading in this order errs towards more here, and in `check` towards less.
  const Nanos covered = time_on_covered_cpus();
  at_start_ = streams_.read_clocks().running - covered;
}

Nanos RingCoverage::time_on_covered_cpus() const {
  Nanos total = 0;
  for (const PerfStream& stream : streams_.streams)
    if (stream.kind == PerfStream::Kind::switches) total += stream.read_totals().running;
  return total;
}

void RingCoverage::check_if_due(Nanos time, EventSink& sink) {
  if (streams_.plan.leaves_cpus_out && time - last_check_ >= kCheckInterval) check(time, sink);
}

void RingCoverage::check(Nanos time, EventSink& sink) {
  if (covers_the_machine_) return;
  const Nanos anywhere = streams_.read_clocks().running;
  const Nanos elsewhere = anywhere - time_on_covered_cpus() - at_start_;
  const Nanos previous_check = std::exchange(last_check_, time);
  if (elsewhere - seen_ < kMeasurable) return;
  seen_ = elsewhere;
  sink.on_history_lost();

  const Nanos since = unreported_since_.value_or(previous_check);
  const bool matters =
      elsewhere >= kLeastReported && to_seconds(elsewhere) >= kLeastReportedShare * to_seconds(anywhere);
  unreported_since_ = matters ? std::nullopt : std::optional(since);
  if (!matters) return;
  const Nanos missed = elsewhere - std::exchange(reported_, elsewhere);
  sink.on_loss({.cause = Cause::cpu_without_ring,
                .amount = static_cast<uint64_t>(missed / streams_.period),
                .cpu = missed,
                .start = since,
                .end = time});
}

}  // namespace candor
