#include "viewer-core/query/rank_classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "viewer-core/query/culprits.h"
#include "viewer-core/query/thread_totals.h"

namespace candor {
namespace {

constexpr size_t kComparedFunctions = 31;  // The others count as one more.
constexpr double kNoiseDeviations = 3.5;
constexpr double kLeastTolerance = 0.03;
constexpr double kToleranceStep = 1.5;
constexpr size_t kMostClasses = 12;
constexpr size_t kMostClassesMeanwhile = 64;
constexpr int kRounds = 3;
constexpr double kOutlierShare = 0.01;

/// CPU seconds of a rank, or the mean of several.
struct Behaviour {
  std::array<double, kComparedFunctions + 1> work{};
  double waiting = 0;
  double sample_weight = 0;

  double all_work() const { return std::accumulate(work.begin(), work.end(), 0.0); }
  void move_towards(const Behaviour& other, double share) {
    for (size_t i = 0; i < work.size(); ++i) work[i] += (other.work[i] - work[i]) * share;
    waiting += (other.waiting - waiting) * share;
    sample_weight += (other.sample_weight - sample_weight) * share;
  }
};

struct Behaviours {
  std::vector<uint32_t> functions;  // Those that are compared
  std::vector<Behaviour> by_position;
};

/// The compared functions are those with the most time in any one rank, so an outlier's own are among them.
Behaviours measure(const Selection& selection, const Parties& ranks) {
  const Profile& profile = selection.profile();
  const Parties::Values& positions = ranks.zeros();
  Behaviours measured{.by_position = std::vector<Behaviour>(ranks.count())};
  std::map<uint32_t, Parties::Values> work;  // By function
  OwnFunctions own_functions(selection);
  ThreadTotals(selection).for_each([&](const Entry& entry) {
    const std::optional<int64_t> rank = ranks.of(entry.thread);
    if (!rank) return;
    Behaviour& behaviour = measured.by_position[positions.index_of(positions.find(*rank))];
    behaviour.sample_weight += entry.amounts.cpu_squares / kSecond / kSecond;  // Divided by the time below
    if (profile.traits_of(entry.stack).is_useful())
      work[own_functions.of(entry.stack)][*rank] += to_seconds(entry.amounts.cpu);
    else
      behaviour.waiting += to_seconds(entry.amounts.cpu);
  });

  std::vector<std::pair<double, uint32_t>> by_most;
  by_most.reserve(work.size());
  for (const auto& [function, by_rank] : work) by_most.emplace_back(ranks.spread(by_rank).most, function);
  std::ranges::stable_sort(by_most, std::greater(), [](const auto& entry) { return entry.first; });
  for (const auto& [most, function] : by_most) {
    const size_t column = measured.functions.size();
    if (column < kComparedFunctions) measured.functions.push_back(function);
    for (const auto& [rank, seconds] : work[function])
      measured.by_position[positions.index_of(positions.find(rank))].work[column] += seconds;
  }
  for (Behaviour& behaviour : measured.by_position)
    if (const double cpu = behaviour.all_work() + behaviour.waiting; cpu > 0) behaviour.sample_weight /= cpu;
  return measured;
}

/// The difference in work that sampling does not explain.
double distance(const Behaviour& first, const Behaviour& second) {
  const double weight = std::max(first.sample_weight, second.sample_weight);
  double sum = 0;
  for (size_t i = 0; i < first.work.size(); ++i) {
    const double noise = kNoiseDeviations * std::sqrt(weight * std::max(first.work[i], second.work[i]));
    sum += std::max(std::abs(first.work[i] - second.work[i]) - noise, 0.0);
  }
  return sum;
}

struct Cluster {
  Behaviour mean;
  std::vector<uint32_t> members;  // Positions
};

/// The largest first. Nothing if there are far too many.
std::vector<Cluster> cluster(const std::vector<Behaviour>& ranks, double allowed_distance) {
  std::vector<Cluster> clusters;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Behaviour> centres;
    for (Cluster& earlier : clusters) {
      centres.push_back(earlier.mean);
      earlier.members.clear();
    }
    for (uint32_t position = 0; position < ranks.size(); ++position) {
      const Behaviour& rank = ranks[position];
      const auto is_near = [&](const Behaviour& centre) {
        return distance(rank, centre) <= allowed_distance;
      };
      const size_t found = std::ranges::find_if(centres, is_near) - centres.begin();
      if (found == kMostClassesMeanwhile) return {};
      if (found == centres.size()) {
        centres.push_back(rank);
        clusters.emplace_back();
      }
      Cluster& chosen = clusters[found];
      chosen.members.push_back(position);
      chosen.mean.move_towards(rank, 1 / static_cast<double>(chosen.members.size()));
    }
    std::erase_if(clusters, [](const Cluster& one) { return one.members.empty(); });
    std::ranges::stable_sort(clusters, std::greater(), [](const Cluster& one) { return one.members.size(); });
  }
  return clusters;
}

RankClass describe_class(const Cluster& cluster, const Cluster& largest, const Behaviours& measured,
                         const Parties& ranks) {
  RankClass described{.work = cluster.mean.all_work(), .waiting = cluster.mean.waiting};
  for (const uint32_t position : cluster.members)
    described.ranks.push_back(ranks.zeros().nth(position)->first);
  for (size_t column = 0; column < cluster.mean.work.size(); ++column) {
    const double difference = cluster.mean.work[column] - largest.mean.work[column];
    if (std::abs(difference) <= std::abs(described.difference)) continue;
    described.difference = difference;
    described.function = column < measured.functions.size() ? measured.functions[column] : 0;
  }
  const double few = std::max(kOutlierShare * static_cast<double>(ranks.count()), 1.0);
  described.is_outlier =
      static_cast<double>(cluster.members.size()) <= few && static_cast<double>(largest.members.size()) > few;
  return described;
}

}  // namespace

RankClasses classify_ranks(const Selection& selection, const Parties& ranks) {
  if (ranks.count() == 0) return {};
  const Behaviours measured = measure(selection.in_metric("cpu"), ranks);
  double mean_cpu = 0;
  for (const Behaviour& rank : measured.by_position)
    mean_cpu += (rank.all_work() + rank.waiting) / static_cast<double>(ranks.count());

  RankClasses result{.tolerance = kLeastTolerance};
  std::vector<Cluster> clusters = cluster(measured.by_position, result.tolerance * mean_cpu);
  while (clusters.empty() || clusters.size() > kMostClasses) {
    result.tolerance *= kToleranceStep;
    clusters = cluster(measured.by_position, result.tolerance * mean_cpu);
  }
  for (const Cluster& one : clusters)
    result.classes.push_back(describe_class(one, clusters.front(), measured, ranks));
  return result;
}

}  // namespace candor
