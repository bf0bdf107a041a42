#include "schemas/format/causes.h"

#include <algorithm>
#include <iterator>

namespace candor {
namespace {

using enum Cause;
using enum Severity;

// In the order of the enumeration. docs/data-loss.md lists the same causes, which a test checks.
constexpr CauseInfo kCauses[] = {
    {unknown, "unknown", truncated, "", "The recording reports a problem that this release does not know",
     "Read it with a newer analyze."},
    {limit_reached, "limit_reached", truncated, "samples", "The recording reached --max-raw",
     "Raise --max-raw or lower --rate."},
    {kernel_lost, "kernel_lost", truncated, "records",
     "The kernel dropped records because the collector did not empty its buffers in time",
     "Lower --rate, raise `ulimit -l` for larger buffers, or leave the collector some CPU time."},
    {throttled, "throttled", truncated, "times", "The kernel throttled sampling",
     "Keep --rate well below kernel.perf_event_max_sample_rate, or raise --period."},
    {queue_full, "queue_full", truncated, "samples",
     "The disk was too slow, and the writer's queue overflowed",
     "Record to a faster or local disk with -o, or lower --rate."},
    {write_failed, "write_failed", truncated, "samples", "Writing to the result failed",
     "Free some space, lower --max-raw, or record to another disk with -o."},
    {collector_died, "collector_died", truncated, "",
     "The collector was killed or crashed before it closed the recording",
     "End it with SIGTERM, not SIGKILL. Check collect.log, the job's time limit and the OOM killer."},
    {still_recording, "still_recording", truncated, "", "The recording is still being written",
     "Analyze it again when collect has ended."},
    {chunk_damaged, "chunk_damaged", truncated, "files", "Stored data is cut short or fails its checksum",
     "Copy the result again from its source, or record again."},
    {chunk_missing, "chunk_missing", truncated, "files", "Files of the recording are missing",
     "Copy the whole result folder, or record again."},
    {rank_missing, "rank_missing", truncated, "ranks", "Ranks of the job have no recording",
     "Record every rank into one shared folder: mpirun ... collect -o DIR -- ./app"},
    {markers_dropped, "markers_dropped", truncated, "events",
     "Marker events were dropped, so regions that were open then are cut short or missing",
     "Emit fewer markers: put regions around loops, not inside them."},
    {sampling_ended, "sampling_ended", truncated, "processes",
     "Sampling of a process ended while it was still running",
     "The kernel detaches profilers from setuid and unreadable programs: record as the user that they run "
     "as."},
    {launch_failed, "launch_failed", degraded, "", "The command was never started",
     "Remove the cause, and record again."},
    {target_failed, "target_failed", degraded, "", "The program failed, so it may not have done all its work",
     "Fix the failure, or accept it with `analyze check --allow target_failed`."},
    {interrupted, "interrupted", degraded, "", "The program was ended before it had finished",
     "Let it run to its end; --leftovers wait also waits for its background processes."},
    {leftovers, "leftovers", degraded, "processes", "Descendants were still alive when the program exited",
     "Use --leftovers wait to profile them to their end."},
    {event_silent, "event_silent", degraded, "events", "An event was opened but never counted",
     "Check `collect --probe`: virtual machines often accept counters that they do not provide."},
    {few_samples, "few_samples", degraded, "samples", "There are too few samples for reliable shares",
     "Profile a longer run, or raise --rate."},
    {partial_stacks, "partial_stacks", degraded, "samples",
     "Stacks stop before their root, so the totals of callers are too low",
     "`analyze stacks` ranks the reasons, each with its cure."},
    {unsampled_cpu, "unsampled_cpu", degraded, "ns", "The kernel counted CPU time that no sample covers",
     "Raise --rate."},
    {symbols_missing, "symbols_missing", degraded, "samples",
     "Time is spent in code that has no function name",
     "Install the debug symbols, or name their folder with --symbol-path; then run `analyze index "
     "--rebuild`."},
    {mixed_jobs, "mixed_jobs", degraded, "recordings", "The folder holds ranks of more than one job",
     "Give each job its own -o folder, or remove the old rank folders."},
    {counter_multiplexed, "counter_multiplexed", degraded, "ns",
     "The counters shared the hardware with others, so their values are scaled estimates",
     "Ask for fewer events, or stop other users of the counters."},
    {switches_lost, "switches_lost", degraded, "records",
     "Context switches came faster than they could be read, so wall and wait times are estimates there",
     "CPU times are unaffected. Raise `ulimit -l` for larger buffers."},
    {paused, "paused", note, "ns", "Part of the run was left out on request", kNothingToDo},
    {duplicate_ignored, "duplicate_ignored", note, "files", "Data that was present twice counts once",
     kNothingToDo},
    {fallback_sampler, "fallback_sampler", note, "", "Perf events are denied, so ptrace took the samples",
     "`collect --probe` shows how to allow perf events."},
    {frame_pointers, "frame_pointers", note, "samples",
     "Code without unwind tables was crossed by frame pointers, which can skip a caller",
     "Give assembly .cfi directives, and compile with -fasynchronous-unwind-tables."},
    {debug_info_gone, "debug_info_gone", note, "modules",
     "Binaries have changed or gone, so their lines and inlined frames are not shown",
     "Run `analyze pack` before rebuilding, or name the old files with --symbol-path or --sysroot."},
    {names_not_kept, "names_not_kept", note, "addresses",
     "Function names could not be saved with the result, which therefore needs the binaries",
     "Run `analyze pack` before the binaries change."},
    {wall_estimated, "wall_estimated", note, "", "Wall time is less exact than CPU time here",
     "Raise --max-raw or --rate; OMP_WAIT_POLICY=passive makes short OpenMP regions exact."},
    {gpu_not_measured, "gpu_not_measured", note, "",
     "The program waits for a GPU, whose time is not measured",
     "For CUDA, record with `collect --trace cuda`."},
    {collector_stalled, "collector_stalled", truncated, "samples",
     "The collector did not run, so ptrace took no samples",
     "Do not stop the collector, and leave it some CPU time."},
    {unsampled_events, "unsampled_events", degraded, "events",
     "Over a tenth of an event's count is in no sample", "Lower --period."},
    {timer_skipped, "timer_skipped", note, "samples",
     "The kernel counted samples as lost although its buffers had room, for a reason that is unknown; any "
     "CPU "
     "time that they stand for is in the unsampled rows",
     "Nothing needs doing, unless the unsampled rows are large."},
    {sampling_skid, "sampling_skid", degraded, "ns",
     "System calls are so frequent that ptrace shows them with time that was spent before them",
     "`collect --probe` shows how to allow perf events, which do not have this fault."},
    {markers_unavailable, "markers_unavailable", degraded, "",
     "A process could not reach the markers' memory, so its regions, marks and pauses are missing",
     "Start it under collect, not with --pid, and leave it CANDOR_MARKERS, its user, /proc and some address "
     "space."},
    {jit_map_ignored, "jit_map_ignored", note, "addresses",
     "A perf map could not be trusted or read, so the code that it names has no names",
     "Remove the /tmp/perf-PID.map files of other users, or record as the user who writes the map."},
    {files_slow, "files_slow", degraded, "samples",
     "The program's files could not be read in time, so samples lack callers or names",
     "Copy the program and its libraries to a local disk."},
    {imported, "imported", note, "",
     "An imported recording lacks the kernel's CPU total and the program's exit status, so unsampled time "
     "and "
     "a failed run go unnoticed",
     "Record with collect itself to have them checked."},
    {import_damaged, "import_damaged", truncated, "records", "The imported file is cut short or damaged",
     "Copy it again from its source, or record again and end perf with Ctrl-C, not SIGKILL."},
    {import_partial, "import_partial", degraded, "", "The imported file holds data that is not read",
     "Use perf report for that part, or record with --call-graph dwarf or -g and at most 8 events."},
    {files_not_found, "files_not_found", note, "files",
     "Files of the imported recording are missing or have changed, so their code has no names or callers",
     "Import again with --sysroot DIR, where DIR holds the recorded files under their recorded paths."},
    {files_unchecked, "files_unchecked", degraded, "files",
     "The imported recording has no build id for these files, so other versions would give wrong names",
     "Record with `perf record --buildid-mmap`, or import on the machine that recorded."},
    {workers_unjoined, "workers_unjoined", note, "",
     "Work of OpenMP or TBB workers could not be joined to its callers, whose totals are too low",
     "Raise --rate or --max-raw, or record with --waits, so that the threads that start the work have "
     "samples."},
    {blame_estimated, "blame_estimated", note, "",
     "Blame says how much was waited, but only roughly for which code",
     "Raise --rate or --max-raw, or record a shorter part of the run."},
    {clocks_apart, "clocks_apart", degraded, "",
     "The nodes' clocks are too far apart to tell which rank waited for which, so MPI waiting is unexplained",
     "Have the nodes' clocks synchronised, or record on one node. `analyze mpi` needs no common clock."},
    {wall_coarsened, "wall_coarsened", note, "",
     "Wall time is shared among the ranks in slots, and phases shorter than a slot are blurred",
     "Choose one rank with --rank, or record a shorter part of the run."},
    {burst_sampling, "burst_sampling", note, "ns",
     "Threads were short, so the time of their first periods is estimated from bursts of a faster clock",
     "The bursts slow the program a little; --no-bursts leaves that time unsampled instead."},
    {code_moved, "code_moved", degraded, "ns",
     "Code was moved by mremap, and until that was noticed its samples had the names of the code it replaced",
     "Leave that time out with --from or --to."},
    {regions_estimated, "regions_estimated", truncated, "",
     "There are too many names of regions, marks and kernels for --max-raw, so the counts and elapsed times "
     "of the "
     "briefest are estimates",
     "Raise --max-raw, or use fewer names."},
    {shared_code, "shared_code", note, "",
     "Functions with identical code were folded into one, whose row names them all, with the lines of only "
     "one",
     "Its callers show which was meant. To keep them apart, build with -fno-ipa-icf and without --icf."},
    {debug_info_unreadable, "debug_info_unreadable", note, "",
     "Debug information is there but cannot be read, so lines and inlined frames are missing",
     "Copy or build the file again. If it is intact, compile with -gdwarf-4 or -gdwarf-5."},
    {kernel_names_hidden, "kernel_names_hidden", note, "",
     "kernel.kptr_restrict hides the kernel's addresses from this user, so its functions have no names",
     "Record with CAP_SYSLOG too, and kernel.kptr_restrict below 2; or set it to 0 and "
     "kernel.perf_event_paranoid to 1."},
    {python_frames_partial, "python_frames_partial", note, "",
     "Some Python frames could not be established, mostly of short or rare calls, so those have too little "
     "time",
     "--sampler ptrace reads them exactly, since it stops the program for each sample."},
    {python_unsupported, "python_unsupported", note, "",
     "A Python interpreter could not be read, so its stacks have only native frames",
     "Record CPython 3.9 to 3.14, with the GIL, where the collector may read its memory."},
    {job_size_unknown, "job_size_unknown", note, "",
     "The launcher does not say how many ranks the job has, so if its last nodes have no recordings, that "
     "goes unnoticed",
     "Set PALS_SIZE to the number of ranks."},
    {cpu_without_ring, "cpu_without_ring", truncated, "samples",
     "The program ran on CPUs for which the collector had no buffer",
     "Bind ranks with the launcher, or put taskset or numactl before collect, so that it knows their CPUs."},
    {ranks_unbound, "ranks_unbound", note, "",
     "The ranks of a node share its CPUs, so each needs a buffer on all of them, and these are small and "
     "overflow easily",
     "Bind each rank to its own cores, as with srun --cpu-bind=cores or mpirun --bind-to core."},
    {gpu_records_dropped, "gpu_records_dropped", truncated, "records",
     "Records of GPU work are missing, so GPU times and counts are too low",
     "Let the program synchronise and call exit, run no other GPU profiler in it, and leave the collector "
     "some CPU time."},
    {trace_unavailable, "trace_unavailable", degraded, "",
     "A part of --trace could not be recorded, so its regions or GPU work are missing",
     "Remove the cause, and record again. The CPU profile is not affected."},
    {trace_unused, "trace_unused", note, "", "No process loaded the trace library for these tools",
     "Nothing needs doing if the program does not use them. Otherwise leave it the variables that collect "
     "sets, and link it dynamically."},
    {launch_stacks_partial, "launch_stacks_partial", note, "",
     "Stacks that launched GPU work stop before their root, so the GPU times of callers are too low",
     "`analyze stacks --metric gpu` ranks the reasons, each with its cure."},
    {rate_lowered, "rate_lowered", degraded, "samples",
     "The collector fell behind, and lowered the rate evenly",
     "Lower --rate, or leave the collector some CPU time."},
    {time_stolen, "time_stolen", note, "ns",
     "A hypervisor seems to have taken CPU time from the program, which looks like idle time or imbalance",
     "Record again, on a quieter host or on dedicated cores."},
};

constexpr bool in_order() {
  for (size_t i = 0; i < std::size(kCauses); ++i)
    if (static_cast<size_t>(kCauses[i].cause) != i) return false;
  return true;
}
static_assert(in_order());

}  // namespace

std::span<const CauseInfo> all_causes() { return kCauses; }

const CauseInfo& describe(Cause cause) {
  const auto index = static_cast<size_t>(cause);
  return kCauses[index < std::size(kCauses) ? index : 0];
}

Severity severity_of(Cause cause, std::optional<double> share) {
  constexpr double kLargeShare = 0.1;
  const bool is_large = share.value_or(0) > kLargeShare;
  const bool goes_by_share = cause == workers_unjoined || cause == debug_info_unreadable ||
                             cause == python_frames_partial || cause == launch_stacks_partial;
  return goes_by_share && is_large ? Severity::degraded : describe(cause).severity;
}

bool drops_samples(Cause cause) {
  const bool is_of_other_events =
      cause == markers_dropped || cause == regions_estimated || cause == gpu_records_dropped;
  return describe(cause).severity == truncated && !is_of_other_events;
}

std::optional<Cause> find_cause(std::string_view name) {
  for (const CauseInfo& info : kCauses)
    if (info.name == name) return info.cause;
  return std::nullopt;
}

Nanos lost_cpu(std::span<const Loss> losses) {
  Nanos total = 0;
  for (const Loss& loss : losses) total = std::min(total + loss.cpu, INT64_MAX / 2);
  return total;
}

std::set<Cause> judge(const SampleTotals& totals) {
  std::set<Cause> causes;
  if (totals.samples < kFewSamples) causes.insert(few_samples);
  if (totals.partial_stacks * 100 > totals.samples) causes.insert(partial_stacks);
  if (totals.unsampled_cpu > totals.cpu / 20) causes.insert(unsampled_cpu);
  return causes;
}

std::string_view severity_name(Severity severity) {
  return severity == truncated ? "truncated" : severity == degraded ? "degraded" : "note";
}

std::string_view verdict_name(Severity worst) { return worst == note ? "complete" : severity_name(worst); }

}  // namespace candor
