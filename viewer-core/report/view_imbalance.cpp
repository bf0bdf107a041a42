// How unevenly the ranks share the work.
#include <fmt/format.h>

#include <map>

#include "viewer-core/query/timeline.h"
#include "viewer-core/report/views.h"

namespace candor {
namespace {

struct Spread {
  double sum = 0;
  double least = 0;
  double most = 0;
  size_t ranks = 0;  // That have any
  int64_t slowest = 0;

  void add(int64_t rank, double value) {
    sum += value;
    least = ranks++ == 0 ? value : std::min(least, value);
    if (value > most) std::tie(most, slowest) = std::pair(value, rank);
  }
};

}  // namespace

Report imbalance_view(const Selection& selection, size_t limit) {
  const Profile& profile = selection.profile();
  struct RankTimes {
    double work = 0;
    double waiting = 0;
  };
  std::map<int64_t, RankTimes> ranks;
  for (uint32_t id = 1; id < profile.recordings.size(); ++id)
    if (const auto rank = profile.recordings[id].rank; rank && selection.has_recording(id)) ranks[*rank];
  std::map<std::pair<uint32_t, int64_t>, double> by_function_and_rank;
  for (const Entry& entry : selection.totals({.by_thread = true})) {
    const auto rank = profile.processes[profile.threads[entry.thread].process].rank;
    const double value = selection.value(entry.amounts);
    if (!entry.sampled || !rank || value == 0) continue;
    const bool useful = is_useful(profile, entry.stack);
    (useful ? ranks[*rank].work : ranks[*rank].waiting) += value;
    if (useful) by_function_and_rank[{selection.leaf_of(entry.stack).function, *rank}] += value;
  }
  if (ranks.empty())
    throw Error("this result has no ranks: record an MPI job, as in `mpirun -n 4 collect -o DIR -- ./app`");

  std::map<uint32_t, Spread> by_function;
  for (const auto& [key, value] : by_function_and_rank) by_function[key.first].add(key.second, value);
  const auto count = static_cast<double>(ranks.size());
  std::vector<std::pair<uint32_t, Spread>> ranked(by_function.begin(), by_function.end());
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const auto& row) { return row.second.most - row.second.sum / count; });

  const Unit unit = metric_unit(selection);
  Table functions{.title = "Useful work, by how long the average rank waits for the slowest",
                  .columns = {{"name", "Function"},
                              {"self", ""},
                              {"total", ""},
                              {"min", "Least", unit},
                              {"mean", "Mean", unit},
                              {"max", "Most", unit},
                              {"slowest_rank", "Slowest"},
                              {"lost", "Lost", unit},
                              {"module", "Module", Unit::plain, true}}};
  for (const auto& [id, spread] : std::span(ranked).first(functions.allow(ranked.size(), limit))) {
    const FunctionInfo& function = profile.functions[id];
    functions.rows.push_back({function.name, spread.sum, spread.sum,
                              spread.ranks < ranks.size() ? 0 : spread.least, spread.sum / count, spread.most,
                              spread.slowest, spread.most - spread.sum / count,
                              profile.modules[function.module].name});
  }
  Table by_rank{"ranks",
                "Ranks, the busiest first",
                {{"rank", "Rank"}, {"work", "Work", unit}, {"waiting", "In MPI or OpenMP", unit}}};
  std::vector<std::pair<int64_t, RankTimes>> busiest(ranks.begin(), ranks.end());
  std::ranges::stable_sort(busiest, std::greater(), [](const auto& row) { return row.second.work; });
  for (const auto& [rank, times] : std::span(busiest).first(by_rank.allow(busiest.size(), limit)))
    by_rank.rows.push_back({rank, times.work, times.waiting});

  Report report(selection);
  report.tables = {std::move(functions), std::move(by_rank)};
  return report;
}

}  // namespace candor
