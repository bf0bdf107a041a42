#include "viewer-core/query/change.h"

#include <cmath>

namespace candor {
namespace {

constexpr double kNormal99 = 2.326;

/// The 99th percentile of Student's t, for two or more degrees of freedom.
double student_99(size_t freedom) {
  constexpr double kFromTwo[] = {6.965, 4.541, 3.747, 3.365, 3.143, 2.998, 2.896, 2.821, 2.764};
  if (freedom - 2 < std::size(kFromTwo)) return kFromTwo[freedom - 2];
  return kNormal99 + 4.4 / static_cast<double>(freedom);  // An approximation beyond the table
}

/// The spread of the baselines, which includes their sampling noise.
double noise_between_runs(std::span<const Estimate> baselines, double mean) {
  if (baselines.size() < kBaselinesForNoise) {
    const double difference = std::abs(baselines.front().value - baselines.back().value);
    return std::max(kNoiseFloor * mean, difference);
  }
  const auto count = static_cast<double>(baselines.size());
  double squares = 0;
  for (const Estimate& baseline : baselines) squares += std::pow(baseline.value - mean, 2);
  const double variance = squares / (count - 1);
  // A prediction interval for one more run
  return student_99(baselines.size() - 1) * std::sqrt(variance * (1 + 1 / count));
}

ChangeRow compare_row(const std::string& name, TallyRow::Kind kind, const TallyRow& now,
                      const std::vector<TallyRow>& baselines, double slowdown) {
  ChangeRow row{name, name, kind, {}, now.total};
  std::vector<Estimate> earlier(baselines.size());
  for (size_t measure = 0; measure < row.measures.size(); ++measure) {
    std::ranges::transform(baselines, earlier.begin(),
                           [&](const TallyRow& baseline) { return baseline.self[measure]; });
    row.measures[measure] = compare(now.self[measure], earlier);
  }
  // Time asleep does not depend on the machine's speed.
  const double on_cpu = row[Measure::cpu].baseline;
  for (Change& change : row.measures)
    change.noise = std::max(change.noise, machine_noise(slowdown) * std::min(change.baseline, on_cpu));
  return row;
}

}  // namespace

double probed_slowdown(const Tally& now, std::span<const Tally> baselines) {
  double baseline_loop_time = 0;
  for (const Tally& baseline : baselines) {
    if (baseline.probe_time == 0 || now.probe_time == 0) return 0;
    baseline_loop_time += baseline.probe_time / static_cast<double>(baselines.size());
  }
  return now.probe_time / baseline_loop_time - 1;
}

Change compare(Estimate now, std::span<const Estimate> baselines) {
  const auto count = static_cast<double>(baselines.size());
  double mean = 0;
  double sampling_variance = now.variance;
  for (const Estimate& baseline : baselines) {
    mean += baseline.value / count;
    sampling_variance += baseline.variance / count / count;
  }
  const double sampling_noise = kNormal99 * std::sqrt(sampling_variance);
  return {mean, now.value, std::max(noise_between_runs(baselines, mean), sampling_noise)};
}

Changes compare(const Tally& now, std::span<const Tally> baselines) {
  std::map<std::string, const TallyRow*> examples;  // By key
  std::vector<TallyRow> earlier;
  for (const auto& [name, row] : now.rows) examples.emplace(name, &row);
  for (const Tally& baseline : baselines) {
    for (const auto& [name, row] : baseline.rows) examples.emplace(name, &row);
    earlier.push_back(baseline.whole);
  }
  std::map<std::string, int> with_python_name;
  for (const auto& [key, example] : examples) ++with_python_name[example->python_name];
  const double slowdown = probed_slowdown(now, baselines);
  Changes changes{compare_row("[total]", TallyRow::Kind::label, now.whole, earlier, slowdown), {}, slowdown};
  for (const auto& entry : examples) {
    const auto row_in = [&](const Tally& tally) {
      const auto found = tally.rows.find(entry.first);
      return found != tally.rows.end() ? found->second : TallyRow();
    };
    std::ranges::transform(baselines, earlier.begin(), row_in);
    ChangeRow row = compare_row(entry.first, entry.second->kind, row_in(now), earlier, slowdown);
    const std::string& python_name = entry.second->python_name;
    if (!python_name.empty() && with_python_name[python_name] == 1 && !examples.contains(python_name))
      row.name = python_name;
    if (std::ranges::any_of(row.measures,
                            [](const Change& change) { return change.value > 0 || change.baseline > 0; }))
      changes.rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(changes.rows, std::greater(),
                           [](const ChangeRow& row) { return std::abs(row[Measure::chosen].change()); });
  return changes;
}

}  // namespace candor
