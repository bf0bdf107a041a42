#include <fmt/format.h>

#include <future>
#include <set>

#include "schemas/base/units.h"
#include "viewer-core/report/views.h"

namespace candor {
namespace {

constexpr size_t kModulesShown = 5;

void add_run_facts(const Selection& selection, const std::vector<Entry>& entries, Report& report) {
  const Profile& profile = selection.profile();
  const RecordingInfo& first = profile.recordings[1];
  std::set<std::string> hosts;
  uint64_t raw_bytes = 0;
  for (const RecordingInfo& recording : std::span(profile.recordings).subspan(1)) {
    hosts.insert(recording.host);
    raw_bytes += recording.raw_bytes;
  }
  Amounts all;
  for (const Entry& entry : entries) all += entry.amounts;
  const double elapsed = to_seconds(selection.elapsed());
  const double parallelism = elapsed > 0 ? to_seconds(all.cpu) / elapsed : 0;
  const auto processes = static_cast<int64_t>(profile.processes.size() - 1);
  const auto threads = static_cast<int64_t>(profile.threads.size() - 1);
  const auto recordings = static_cast<int64_t>(profile.recordings.size() - 1);

  std::string how = hosts.size() == 1 ? "on " + first.host : fmt::format("on {} hosts", hosts.size());
  if (recordings > 1) how += fmt::format(" by {} collectors", recordings);
  if (!first.sampler.empty()) how += ", with " + first.sampler;
  if (first.period > 0) how += fmt::format(" at {:.0f} Hz", 1 / to_seconds(first.period));
  std::string cores = fmt::format("{:.2f} cores busy on average, of {:g}{}", parallelism, profile.cores,
                                  recordings > 1 ? " for each collector" : "");
  if (const Nanos spinning = profile.meta("overhead_ns");
      !selection.is_filtered() && spinning > all.cpu / 100)
    cores += fmt::format("; {} of the CPU time is in OpenMP or MPI runtimes",
                         format_share(to_seconds(spinning) / to_seconds(all.cpu)));
  const bool timed = profile.has_clock();
  report.facts.insert(
      report.facts.end(),
      {{{"command", "Command"}, first.command},
       {{"", "Recorded"}, fmt::format("{}, in {}", how, format_size(raw_bytes))},
       {{"elapsed", "Elapsed", Unit::seconds}, elapsed},
       {{"cpu", timed ? "CPU time" : "", Unit::seconds}, timed ? to_seconds(all.cpu) : Cell()},
       {{"", timed ? "Parallelism" : ""}, cores},
       {{"", "Threads"},
        fmt::format("{} sampled, in {} process{}", threads, processes, processes == 1 ? "" : "es")},
       {{"host", ""}, first.host},
       {{"sampler", ""}, first.sampler},
       {{"parallelism", ""}, timed ? parallelism : Cell()},
       {{"cores", ""}, profile.cores},
       {{"processes", ""}, processes},
       {{"threads", ""}, threads},
       {{"recordings", ""}, recordings},
       {{"raw_bytes", ""}, static_cast<int64_t>(raw_bytes)}});
}

std::string next_step(const Selection& selection, const std::vector<Entry>& entries,
                      const Completeness& completeness, const std::string& result) {
  Nanos idle = 0;
  for (const Entry& entry : entries)
    if (!entry.sampled && entry.amounts.cpu == 0) idle += entry.amounts.wall;
  if (selection.profile().has_clock() && idle > selection.elapsed() / 2 && idle > kSecond / 10) {
    const std::string fact = fmt::format("No thread was working for {} of the time. ",
                                         format_share(to_seconds(idle) / to_seconds(selection.elapsed())));
    return fact + (selection.profile().recordings[1].waits
                       ? fmt::format("Next: analyze top {} --metric wait --fold-system", result)
                       : "Next: record again with `collect --waits` to see why.");
  }
  if (std::ranges::count(completeness.warnings(), Cause::partial_stacks, &Warning::cause) > 0)
    return "Next: analyze stacks " + result;
  if (std::ranges::any_of(selection.profile().processes,
                          [](const ProcessInfo& process) { return process.rank > 0; }))
    return "Next: analyze imbalance " + result;
  return "Next: analyze tree " + result;
}

}  // namespace

Report summary_view(const Selection& selection, size_t limit, const std::string& result) {
  Report report(selection);
  const std::vector<Entry> entries = selection.totals();
  add_run_facts(selection, entries, report);
  const auto start_table = [&](Dimension dimension, size_t rows) {
    return std::async(std::launch::async, [&, dimension, rows] {
      return top_table(selection, group_by(selection, {dimension}, entries), {dimension}, rows);
    });
  };
  auto functions = start_table(Dimension::function, limit);
  auto modules = start_table(Dimension::module, std::min(limit, kModulesShown));
  std::string finding = selection.profile().has_clock() ? note_bottleneck(selection, report, entries) : "";
  report.tables.emplace_back(functions.get()).key = "rows";
  report.tables.emplace_back(modules.get()).key = "modules";
  if (!finding.empty()) {
    report.notes.push_back(std::move(finding));
    report.notes.push_back("Next: analyze serial " + result);
  } else if (report.completeness.samples() > 0) {
    report.notes.push_back(next_step(selection, entries, report.completeness, result));
  }
  return report;
}

}  // namespace candor
