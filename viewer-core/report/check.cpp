#include "viewer-core/report/check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "schemas/base/units.h"

namespace candor {
namespace {

constexpr double kNotablePace = 0.01;
constexpr Cause kAlwaysFailing[] = {Cause::launch_failed, Cause::target_failed, Cause::interrupted,
                                    Cause::mixed_jobs, Cause::event_silent};

Finding judge_one(const Warning& warning, const TrustPolicy& policy, double whole_loss) {
  const CauseInfo& info = describe(warning.cause);
  const std::string name(info.name);
  if (policy.fail_on.contains(warning.cause)) return {name, kExitUntrusted, "--fail-on"};
  if (policy.allow.contains(warning.cause)) return {name, 0, "--allow"};
  if (warning.severity() == Severity::truncated) {
    if (policy.allowed_loss == 0) return {name, kExitUntrusted, "data was dropped"};
    if (!warning.share)
      return {name, kExitUntrusted, "the size of the loss is unknown, so --allow-loss does not apply"};
    const bool fails = whole_loss > policy.allowed_loss;
    return {name, fails ? kExitUntrusted : 0,
            fmt::format("{} is lost in all, {} --allow-loss {}", format_share(whole_loss),
                        fails ? "more than" : "within", format_share(policy.allowed_loss))};
  }
  if (std::ranges::count(kAlwaysFailing, warning.cause) > 0)
    return {name, kExitUntrusted, "the run is not the one intended"};
  if (warning.severity() == Severity::degraded)
    return {name, policy.strict ? kExitUntrusted : 0, "fails with --strict"};
  return {name, 0, "a note"};
}

bool is_growth(const Finding& finding) { return !finding.metric.empty(); }

std::string status_word(const Finding& finding) {
  if (finding.status != 0) return "fail";
  if (finding.doubt != Doubt::none) return "inconclusive";
  return is_growth(finding) ? "pass" : "allowed";
}

Table findings_table(const std::vector<Finding>& findings) {
  Table table{.columns = {{"name", "Check", Unit::function},
                          {"status", "Status"},
                          {"reason", "Why", Unit::code},
                          {"metric", ""},
                          {"baseline", ""},
                          {"self", ""},
                          {"change", ""},
                          {"noise", ""},
                          {"discounted_change", ""}}};
  for (const Finding& finding : findings) {
    const Change& change = finding.change;
    auto& row =
        table.rows.emplace_back(std::vector<Cell>{finding.name, status_word(finding), finding.reason});
    if (is_growth(finding))
      row.insert(row.end(), {finding.metric, change.baseline, change.value, change.change(), change.noise,
                             finding.discounted_change});
    row.resize(table.columns.size());
  }
  if (table.rows.empty())
    for (Column& column : table.columns) column.title.clear();
  return table;
}

std::string failure_words(const std::vector<Finding>& findings, int status) {
  std::vector<std::string> failed;
  for (const Finding& finding : findings)
    if (finding.status == status && std::ranges::count(failed, finding.name) == 0)
      failed.push_back(finding.name);
  const char* reason = status == kExitUntrusted ? "the data cannot be trusted" : "slower than the baseline";
  return fmt::format("FAIL: {} ({})", reason, fmt::join(failed, ", "));
}

std::string pace_note(double pace) {
  return fmt::format(
      "The machine seems to have been {:.1f}% {}. That is inferred, and taken out of the discounted changes.",
      std::abs(pace - 1) * 100, pace > 1 ? "slower" : "faster");
}

}  // namespace

std::vector<Finding> judge_trust(const Completeness& completeness, const TrustPolicy& policy) {
  double whole_loss = 0;
  for (const Warning& warning : completeness.warnings())
    if (warning.severity() == Severity::truncated && !policy.allow.contains(warning.cause))
      whole_loss += warning.share.value_or(0);
  std::vector<Finding> findings;
  if (completeness.samples() == 0)
    findings.push_back({"no_samples", kExitUntrusted, "there is nothing to judge"});
  for (const Warning& warning : completeness.warnings())
    findings.push_back(judge_one(warning, policy, whole_loss));
  return findings;
}

CheckOutcome check(const Selection& selection, const Comparison* comparison, const TrustPolicy& policy) {
  Report report{Completeness(selection)};
  report.shows_remedies = true;
  std::vector<Finding> findings = judge_trust(report.completeness, policy);
  GrowthFindings growth;
  if (comparison) {
    report.baselines = comparison->baselines();
    report.notes.push_back(comparison->noise_note());
    std::ranges::move(judge_comparability(*comparison, policy), std::back_inserter(findings));
    growth = judge_regressions(*comparison, policy);
    std::ranges::move(growth.findings, std::back_inserter(findings));
    if (const std::string note = comparison->speed_note(); growth.heeds_speed_probe && !note.empty())
      report.notes.push_back(note);
    report.facts.push_back({{"pace", ""}, growth.pace});
    if (std::abs(growth.pace - 1) >= kNotablePace) report.notes.push_back(pace_note(growth.pace));
  }
  if (policy.fail_on_truncation && report.severity() == Severity::truncated)
    findings.push_back({"truncated", kExitUntrusted, "--fail-on-truncation"});
  std::ranges::stable_sort(findings, std::greater(), &Finding::status);
  int status = findings.empty() ? 0 : findings[0].status;
  report.tables.push_back(findings_table(findings));

  std::string outcome = "pass";
  std::string conclusion = "PASS";
  if (status != 0) {
    outcome = status == kExitUntrusted ? "untrusted" : "regression";
    conclusion = failure_words(findings, status);
  } else if (!growth.doubts.empty()) {
    outcome = "inconclusive";
    conclusion = "INCONCLUSIVE: " + growth.doubts;
    status = policy.fail_on_inconclusive ? kExitUntrusted : 0;
    findings.push_back({.name = outcome, .status = status, .reason = conclusion, .doubt = Doubt::noise});
  }
  report.facts.push_back({{"exit_status", ""}, int64_t{status}});
  report.facts.push_back({{"outcome", ""}, outcome});
  report.notes.push_back(conclusion);
  // CI systems take a suite without cases for an error.
  if (findings.empty()) findings.push_back({"complete", 0, "nothing was dropped"});
  return {std::move(report), status, std::move(findings)};
}

}  // namespace candor
