#include <fmt/format.h>

#include <future>
#include <map>
#include <set>

#include "schemas/base/units.h"
#include "viewer-core/report/findings.h"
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
    cores += fmt::format("; {} of the CPU time is spent in runtimes or spinning",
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

/// Empty where the function's own name will do.
std::string runtime_row_name(const Profile& profile, const FunctionInfo& entry) {
  if (entry.traits.is_mpi_call) return mpi_call_name(entry.name);
  const bool entered_by_program = entry.named && entry.traits.runtime != Runtime::mpi;
  if (entered_by_program || entry.traits.role == Role::work || entry.traits.role == Role::inherited)
    return {};
  return fmt::format("[inside {}]", profile.modules[entry.module].name);
}

/// Charges the inside of a runtime to the call that entered it.
std::vector<Entry> without_runtime_internals(const Profile& profile, std::vector<Entry> entries) {
  for (Entry& entry : entries) {
    const StackTraits traits = profile.traits_of(entry.stack);
    if (traits.runtime_entry != 0) entry.stack = traits.runtime_entry;
    if (traits.mpi_call != 0) entry.stack = traits.mpi_call;
  }
  return entries;
}

/// The top functions. The entries of a runtime that have one name, or none, are one row.
Table function_table(const Selection& selection, std::span<const Entry> entries, size_t limit) {
  const Profile& profile = selection.profile();
  Groups groups = group_by(selection, {Dimension::function}, entries);

  const auto name_of = [&](const Group& group) {
    return runtime_row_name(profile, profile.functions[group.frame->function]);
  };
  std::map<std::string, size_t> first_with_name;
  std::vector<Group> rows;
  for (const Group& group : groups.rows) {
    const std::string name = name_of(group);
    const size_t first =
        name.empty() ? rows.size() : first_with_name.try_emplace(name, rows.size()).first->second;
    if (first == rows.size())
      rows.push_back(group);
    else
      rows[first].self += group.self;
    // The functions of such a row call each other, so their totals cannot be added.
    if (!name.empty()) rows[first].total.amount = selection.amount(rows[first].self);
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const Group& group) { return selection.amount(group.self); });
  groups.rows = std::move(rows);

  Table table = top_table(selection, groups, {Dimension::function}, limit);
  for (size_t row = 0; row < table.rows.size(); ++row) {
    const std::string name = name_of(groups.rows[row]);
    for (size_t column = 0; column < table.columns.size() && !name.empty(); ++column)
      if (table.columns[column].key == "name" || table.columns[column].title == "Function")
        table.rows[row][column] = name;
  }
  return table;
}

}  // namespace

Report summary_view(const Selection& selection, size_t limit, const std::string& result) {
  Report report(selection);
  const std::vector<Entry> entries = selection.totals();
  // Blame has no times of its own.
  const std::optional<Selection> in_cpu =
      selection.metric_is_blame() ? std::optional(selection.in_metric("cpu")) : std::nullopt;
  const std::vector<Entry> cpu_entries = in_cpu ? in_cpu->totals() : std::vector<Entry>();
  const Selection& timed = in_cpu ? *in_cpu : selection;
  const std::vector<Entry>& times = in_cpu ? cpu_entries : entries;

  add_run_facts(timed, times, report);
  const bool has_runtime = !selection.profile().stack_traits.empty();
  const std::vector<Entry> folded =
      has_runtime ? without_runtime_internals(selection.profile(), entries) : std::vector<Entry>();
  const std::vector<Entry>& shown = has_runtime ? folded : entries;
  auto functions = std::async(std::launch::async, [&] { return function_table(selection, shown, limit); });
  auto modules = std::async(std::launch::async, [&] {
    const Groups groups = group_by(selection, {Dimension::module}, shown);
    return top_table(selection, groups, {Dimension::module}, std::min(limit, kModulesShown));
  });
  const Table findings = note_findings(timed, times, result, report);
  report.tables.emplace_back(functions.get()).key = "rows";
  report.tables.emplace_back(modules.get()).key = "modules";
  report.tables.push_back(findings);
  if (findings.rows.empty() && report.completeness.samples() > 0)
    report.notes.push_back(next_step(timed, times, report.completeness, result));
  return report;
}

}  // namespace candor
