// Every reason why a result may be incomplete or misleading. The table is in causes.cpp.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "schemas/base/clock.h"

namespace candor {

/// In rising order. A verdict is the worst severity present; `note` alone gives "complete".
enum class Severity : uint8_t { note, degraded, truncated };

/// The numbers are stored in recordings: append only.
enum class Cause : uint16_t {
  unknown,
  limit_reached,
  kernel_lost,
  throttled,
  queue_full,
  write_failed,
  collector_died,
  still_recording,
  chunk_damaged,
  chunk_missing,
  rank_missing,
  markers_dropped,
  sampling_ended,
  launch_failed,
  target_failed,
  interrupted,
  leftovers,
  event_silent,
  few_samples,
  partial_stacks,
  unsampled_cpu,
  symbols_missing,
  mixed_jobs,
  counter_multiplexed,
  switches_lost,
  paused,
  duplicate_ignored,
  fallback_sampler,
  frame_pointers,
  debug_info_gone,
  names_not_kept,
  wall_estimated,
  gpu_not_measured,
  collector_stalled,
  unsampled_events,
  timer_skipped,
  sampling_skid,
  markers_unavailable,
  jit_map_ignored,
  files_slow,
  imported,
  import_damaged,
  import_partial,
  files_not_found,
  files_unchecked,
  workers_unjoined,
  blame_estimated,
  clocks_apart,
  wall_coarsened,
  burst_sampling,
  code_moved,
  regions_estimated,
  shared_code,
  debug_info_unreadable,
  kernel_names_hidden,
  python_frames_partial,
  python_unsupported,
  job_size_unknown,
  cpu_without_ring,
  ranks_unbound,
  gpu_records_dropped,
  trace_unavailable,
  trace_unused,
  launch_stacks_partial,
  rate_lowered,
  time_stolen,
};

inline constexpr std::string_view kNothingToDo = "Nothing needs doing.";

struct CauseInfo {
  Cause cause;
  std::string_view name;
  Severity severity;
  std::string_view unit;  // Of Loss::amount; empty where there is no amount
  std::string_view explanation;
  std::string_view remedy;
};

std::span<const CauseInfo> all_causes();
/// A number that this release does not know gives the entry for `unknown`, which truncates.
const CauseInfo& describe(Cause cause);
/// Some notes are `degraded` where they touch over a tenth of the time. `share` is how much they touch.
Severity severity_of(Cause cause, std::optional<double> share);
/// Whether samples are gone, as opposed to markers or nothing.
bool drops_samples(Cause cause);
std::optional<Cause> find_cause(std::string_view name);
std::string_view severity_name(Severity severity);
std::string_view verdict_name(Severity worst);

/// One occurrence of a cause. Times count from the start of the recording.
struct Loss {
  Cause cause = Cause::unknown;
  uint64_t amount = 0;  // Zero when the size is unknown
  Nanos cpu = 0;        // CPU time whose samples are gone
  Nanos start = 0;
  Nanos end = 0;
  std::string detail;
  bool thinned =
      false;  // Other samples carry their weight. This is stored in the chunks, not in the manifest.

  bool operator==(const Loss&) const = default;
};

Nanos lost_cpu(std::span<const Loss> losses);

/// The totals by which both `collect` and `analyze` judge the samples themselves.
struct SampleTotals {
  uint64_t samples = 0;
  uint64_t partial_stacks = 0;
  Nanos cpu = 0;
  Nanos unsampled_cpu = 0;  // Without what a recorded loss explains
};

inline constexpr uint64_t kFewSamples = 100;

/// Which of `few_samples`, `partial_stacks` and `unsampled_cpu` apply.
std::set<Cause> judge(const SampleTotals& totals);

}  // namespace candor
