// Elapsed time in MPI, by call and call site.
#include <fmt/format.h>

#include <map>

#include "schemas/base/text.h"
#include "schemas/base/units.h"
#include "viewer-core/query/parties.h"
#include "viewer-core/query/top.h"
#include "viewer-core/report/views.h"

namespace candor {
namespace {

constexpr double kNotableGapShare = 0.05;

struct CallSite {
  std::string call;
  uint32_t caller = 0;  // A function
  uint32_t file = 0;
  uint32_t line = 0;

  auto operator<=>(const CallSite&) const = default;
};

bool is_python_binding_of_mpi(const ModuleInfo& module) { return matches_any("*/mpi4py/*", module.path); }

/// `call` is the outermost frame in MPI. A call that jumps on leaves none with its name.
CallSite site_of(const Selection& selection, uint32_t call) {
  const Profile& profile = selection.profile();
  CallSite site{mpi_call_name(profile.functions[profile.deciding_frame(call).function].name)};
  if (site.call.empty()) site.call = "[unknown MPI call]";
  uint32_t caller = profile.stacks[call].parent;
  while (caller != 0 && is_python_binding_of_mpi(profile.module_of(profile.leaf(caller))))
    caller = profile.stacks[caller].parent;
  if (caller != 0) {
    const FrameInfo& frame = selection.leaf_of(caller);
    site = {site.call, frame.function, frame.file, frame.line};
  }
  return site;
}

bool is_start_or_end(const CallSite& site) {
  return site.call.starts_with("MPI_Init") || site.call == "MPI_Finalize";
}

Table call_table(const Profile& profile, const Parties& ranks,
                 const std::map<CallSite, Parties::Values>& sites, size_t limit) {
  std::vector<std::pair<CallSite, Spread>> rows;
  rows.reserve(sites.size());
  for (const auto& [site, by_rank] : sites) rows.emplace_back(site, ranks.spread(by_rank));
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.sum; });
  Table table{.title = "Elapsed time in MPI, by call site",
              .columns = {{"name", "Call"},
                          {"caller", "Caller", Unit::function},
                          {"file", ""},
                          {"line", ""},
                          {"", "Line", Unit::code, true},
                          {"self", "All ranks", Unit::seconds},
                          {"total", ""},
                          {"min", "Least", Unit::seconds},
                          {"mean", "Mean", Unit::seconds, true},
                          {"max", "Most", Unit::seconds},
                          {"slowest_rank", "On rank"}}};
  for (const auto& [site, spread] : std::span(rows).first(table.allow(rows.size(), limit))) {
    const bool has_line = site.line != 0;
    table.rows.push_back({site.call, site.caller != 0 ? profile.functions[site.caller].name : Cell(),
                          has_line ? profile.files[site.file] : Cell(),
                          has_line ? int64_t{site.line} : Cell(),
                          line_label(profile, {.file = site.file, .line = site.line}), spread.sum, spread.sum,
                          spread.least, spread.mean, spread.most, spread.party_with_most});
  }
  return table;
}

Table rank_table(const Parties& ranks, const std::map<CallSite, Parties::Values>& sites, size_t limit) {
  Parties::Values in_calls = ranks.zeros();
  Parties::Values starting_and_ending = ranks.zeros();
  for (const auto& [site, by_rank] : sites)
    for (const auto& [rank, seconds] : by_rank)
      (is_start_or_end(site) ? starting_and_ending : in_calls)[rank] += seconds;
  std::vector<std::pair<int64_t, double>> rows(in_calls.begin(), in_calls.end());
  std::ranges::stable_sort(rows, {},
                           [&](const auto& row) { return row.second + starting_and_ending[row.first]; });
  Table table{"ranks",
              "Ranks, first the one that waits least and so is waited for",
              {{"rank", "Rank"},
               {"mpi", "In MPI", Unit::seconds},
               {"init_and_finalize", "Init and Finalize", Unit::seconds}}};
  for (const auto& [rank, seconds] : std::span(rows).first(table.allow(rows.size(), limit)))
    table.rows.push_back({rank, seconds, starting_and_ending[rank]});
  return table;
}

}  // namespace

Report mpi_view(const Selection& selection, size_t limit) {
  const Profile& profile = selection.profile();
  const Parties ranks = Parties::ranks(selection);
  std::map<uint32_t, Parties::Values> by_call;  // By the call's stack
  Amounts all;
  selection.for_each_mpi_stretch([&](const Entry& entry) {
    const std::optional<int64_t> rank = ranks.of(entry.thread);
    if (!rank) return;
    const StackTraits traits = profile.traits_of(entry.stack);
    by_call[traits.mpi_call != 0 ? traits.mpi_call : traits.runtime_entry][*rank] +=
        to_seconds(entry.amounts.wall);
    all += entry.amounts;
  });
  if (ranks.count() == 0 && !selection.is_filtered())
    throw Error(
        "this result has no MPI calls: record an MPI job, as in `mpirun -n 4 collect -o DIR -- ./app`");
  std::map<CallSite, Parties::Values> sites;
  for (const auto& [call, by_rank] : by_call) {
    Parties::Values& sum = sites[site_of(selection, call)];
    for (const auto& [rank, seconds] : by_rank) sum[rank] += seconds;
  }

  Report report(selection.in_metric("wall"));
  report.facts.push_back({{"elapsed", "Elapsed", Unit::seconds}, to_seconds(selection.elapsed())});
  report.facts.push_back({{"inferred", ""}, to_seconds(all.wait)});
  report.tables = {call_table(profile, ranks, sites, limit), rank_table(ranks, sites, limit)};
  if (to_seconds(all.wait) > kNotableGapShare * to_seconds(all.wall))
    report.notes.push_back(
        fmt::format("{} of this is inferred: a rank had no samples between two that were in the same call.",
                    format_duration(all.wait)));
  return report;
}

}  // namespace candor
