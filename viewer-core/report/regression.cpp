// The gate's judgement of a run against its baselines.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "schemas/base/units.h"
#include "viewer-core/report/growth.h"

namespace candor {
namespace {

constexpr size_t kDoubtfulFunctionsShown = 5;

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

struct Growth {
  bool is_work;
  double in_thresholds;  // The discounted change, as a multiple of the threshold
  Finding finding;

  auto gravity() const { return std::pair(finding.status, in_thresholds); }
};

/// The graver of the row's growth in wall and in CPU time; nothing if both pass.
std::optional<Growth> worst_growth(const ChangeRow& row, const GrowthJudge& judge) {
  // What has no function, such as idle time, is watched through the totals.
  if (row.kind == TallyRow::Kind::label) return std::nullopt;
  std::optional<Growth> worst;
  for (const Measure measure : {Measure::wall, Measure::cpu}) {
    Finding finding = judge.judge(row, measure);
    if (finding.status == 0 && finding.doubt == Doubt::none) continue;
    Growth growth{.is_work = row.kind == TallyRow::Kind::work,
                  .in_thresholds = finding.discounted_change / judge.threshold(measure),
                  .finding = std::move(finding)};
    if (!worst || growth.gravity() > worst->gravity()) worst = std::move(growth);
  }
  return worst;
}

std::string explain(Doubt doubt, const Finding& finding, const Comparison& comparison,
                    const GrowthJudge& judge) {
  constexpr std::string_view kBackToBack =
      "To settle it, record the baselines' build and this one again, one after the other on one machine.";
  switch (doubt) {
    case Doubt::slower_machine:
      return fmt::format(
          "Most functions take {} longer, as they would on a slower machine or after a change to all "
          "code. {}",
          format_share(judge.pace() - 1), kBackToBack);
    case Doubt::faster_machine:
      return fmt::format(
          "The machine seems to have been faster or quieter, which would hide growth of {}. {}", finding.name,
          kBackToBack);
    case Doubt::preempted:
      return "Other programs kept the threads off their cores. To settle it, record again on cores that "
             "nothing "
             "else uses.";
    default:
      const Measure measure = finding.metric == "cpu" ? Measure::cpu : Measure::wall;
      const bool lacks_baselines = comparison.baselines().size() < kBaselinesForNoise;
      return fmt::format(
          "The noise exceeds --max-regression: {} time could grow by {} unnoticed. To settle it, {}.",
          finding.metric, format_share(finding.change.noise / judge.measured().whole[measure].baseline),
          lacks_baselines ? fmt::format("give at least {} baselines", kBaselinesForNoise)
                          : "give more baselines, or record them on a quieter machine");
  }
}

/// Each kind of doubt once, for its finding with the most noise.
std::string explain_doubts(const std::vector<Finding>& findings, const Comparison& comparison,
                           const GrowthJudge& judge) {
  std::map<Doubt, const Finding*> examples;
  for (const Finding& finding : findings) {
    if (finding.doubt == Doubt::none) continue;
    const Finding*& example = examples[finding.doubt];
    if (!example || finding.change.noise > example->change.noise) example = &finding;
  }
  std::vector<std::string> sentences;
  sentences.reserve(examples.size());
  for (const auto& [doubt, finding] : examples)
    sentences.push_back(explain(doubt, *finding, comparison, judge));
  return fmt::format("{}", fmt::join(sentences, " "));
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
    judge_resolution(comparison.tallies()[i++], side, policy, findings);
  }
  for (const auto& [condition, difference] : comparison.differences())
    findings.push_back({"different_" + condition, kExitUntrusted, difference});
  if (!comparison.blind_spot().empty()) findings.push_back({"blind_spot", 0, comparison.blind_spot()});
  return findings;
}

GrowthFindings judge_regressions(const Comparison& comparison, const TrustPolicy& policy) {
  const GrowthJudge judge(comparison.now(), comparison.tallies(), policy.max_regression);
  std::vector<Growth> grown;
  for (const ChangeRow& row : judge.measured().rows)
    if (std::optional<Growth> growth = worst_growth(row, judge)) grown.push_back(std::move(*growth));
  // A runtime spins for longer because of what the program does, so the program's functions come first.
  std::ranges::stable_sort(grown, std::greater(), [](const Growth& growth) {
    return std::tuple(growth.finding.status, growth.is_work, growth.in_thresholds);
  });

  std::vector<Finding> findings;
  size_t doubtful = 0;
  for (Growth& growth : grown) {
    const bool is_doubtful = growth.finding.status == 0;
    if (is_doubtful) ++doubtful;
    if (!is_doubtful || doubtful <= kDoubtfulFunctionsShown) findings.push_back(std::move(growth.finding));
  }
  for (const Measure measure : {Measure::wall, Measure::cpu}) {
    Finding& total = findings.emplace_back(judge.judge(judge.measured().whole, measure));
    total.name = fmt::format("[total {}]", total.metric);
  }
  std::string doubts = explain_doubts(findings, comparison, judge);
  return {std::move(findings), judge.pace(), !judge.pace_narrows_noise(), std::move(doubts)};
}

}  // namespace candor
