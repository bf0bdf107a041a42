// The gate's judgement of a run against its baselines.
#include <fmt/format.h>

#include <cmath>

#include "schemas/base/units.h"
#include "viewer-core/report/check.h"

namespace candor {
namespace {

constexpr size_t kNoisyFunctionsShown = 5;

void judge_resolution(const Tally& tally, const std::string& side, const TrustPolicy& policy,
                      std::vector<Finding>& findings) {
  // The 95% interval of a share is widest at one half, where it is 0.98 / sqrt(samples) each way.
  const double needed = std::ceil(std::pow(0.98 / policy.max_regression, 2));
  const std::string threshold = format_share(policy.max_regression);
  if (tally.samples < needed)
    findings.push_back(
        {"too_few_samples", kExitUntrusted,
         fmt::format("{}{:.0f} samples cannot resolve {}, which takes {:.0f}; run longer, or raise --rate",
                     side, tally.samples, threshold, needed)});
  if (tally.nameless > policy.max_regression)
    findings.push_back({"too_few_names", policy.allow.contains(Cause::symbols_missing) ? 0 : kExitUntrusted,
                        fmt::format("{}{} of the CPU time has no name, which is more than {}; --allow "
                                    "symbols_missing compares it by module",
                                    side, format_share(tally.nameless), threshold)});
}

Finding judge_growth(const std::string& name, Measure measure, const Change& change, double threshold) {
  const std::string metric = measure == Measure::cpu ? "cpu" : "wall";
  const bool fails = change.change() > std::max(threshold, change.noise);
  return {name, fails ? kExitRegression : 0,
          fmt::format("{} time {:.3f} s to {:.3f} s ({:+.3f} s; threshold {:.3f} s, noise {:.3f} s)", metric,
                      change.baseline, change.value, change.change(), threshold, change.noise),
          metric, change};
}

double threshold_of(const Changes& changes, Measure measure, const TrustPolicy& policy) {
  return policy.max_regression * changes.whole[measure].baseline;
}

struct Growth {
  bool is_work;
  double in_thresholds;  // The change, as a multiple of the threshold
  Finding finding;

  auto gravity() const { return std::pair(finding.status, in_thresholds); }
};

/// The graver of the row's growth in wall and in CPU time; nothing if neither passes its threshold.
std::optional<Growth> worst_growth(const ChangeRow& row, const Changes& changes, const TrustPolicy& policy) {
  // What has no function, such as idle time, is watched through the totals.
  if (row.kind == TallyRow::Kind::label) return std::nullopt;
  std::optional<Growth> worst;
  for (const Measure measure : {Measure::wall, Measure::cpu}) {
    const double threshold = threshold_of(changes, measure, policy);
    const Change& change = row[measure];
    if (change.change() <= threshold) continue;
    Growth growth{.is_work = row.kind == TallyRow::Kind::work,
                  .in_thresholds = change.change() / threshold,
                  .finding = judge_growth(row.name, measure, change, threshold)};
    if (!worst || growth.gravity() > worst->gravity()) worst = std::move(growth);
  }
  return worst;
}

}  // namespace

std::vector<Finding> judge_comparability(const Comparison& comparison, const TrustPolicy& policy) {
  std::vector<Finding> findings;
  judge_resolution(comparison.now(), "", policy, findings);
  for (size_t i = 0; const Baseline& baseline : comparison.baselines()) {
    const std::string side = fmt::format("baseline {}: ", baseline.name);
    for (Finding& finding : judge_trust(baseline.completeness, policy)) {
      finding.reason.insert(0, side);
      findings.push_back(std::move(finding));
    }
    judge_resolution(comparison.tally(i++), side, policy, findings);
  }
  for (const auto& [condition, difference] : comparison.differences())
    findings.push_back({"different_" + condition, kExitUntrusted, difference});
  if (!comparison.blind_spot().empty()) findings.push_back({"blind_spot", 0, comparison.blind_spot()});
  return findings;
}

std::vector<Finding> judge_regressions(const Comparison& comparison, const TrustPolicy& policy) {
  const Changes changes = comparison.changes();
  std::vector<Growth> grown;
  for (const ChangeRow& row : changes.rows)
    if (std::optional<Growth> growth = worst_growth(row, changes, policy))
      grown.push_back(std::move(*growth));
  // A runtime spins for longer because of what the program does, so the program's functions come first.
  std::ranges::stable_sort(grown, std::greater(), [](const Growth& growth) {
    return std::tuple(growth.finding.status, growth.is_work, growth.in_thresholds);
  });

  std::vector<Finding> findings;
  size_t noisy = 0;
  for (Growth& growth : grown) {
    const bool within_noise = growth.finding.status == 0;
    if (within_noise) ++noisy;
    if (!within_noise || noisy <= kNoisyFunctionsShown) findings.push_back(std::move(growth.finding));
  }
  const auto judge_total = [&](const std::string& name, Measure measure) {
    return judge_growth(name, measure, changes.whole[measure], threshold_of(changes, measure, policy));
  };
  findings.push_back(judge_total("[total wall]", Measure::wall));
  findings.push_back(judge_total("[total cpu]", Measure::cpu));
  return findings;
}

}  // namespace candor
