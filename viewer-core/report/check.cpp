#include "viewer-core/report/check.h"

#include <fmt/format.h>

#include <algorithm>

#include "schemas/units.h"

namespace candor {
namespace {

constexpr Cause kAlwaysFailing[] = {Cause::launch_failed, Cause::target_failed, Cause::interrupted,
                                    Cause::mixed_jobs, Cause::event_silent};

TrustFinding judge_one(const Warning& warning, const TrustPolicy& policy, double whole_loss) {
  const CauseInfo& info = describe(warning.cause);
  const std::string name(info.name);
  if (policy.fail_on.contains(warning.cause)) return {name, true, "--fail-on"};
  if (policy.allow.contains(warning.cause)) return {name, false, "--allow"};
  if (info.severity == Severity::truncated) {
    if (policy.allowed_loss == 0) return {name, true, "data was dropped"};
    if (!warning.share)
      return {name, true, "the size of the loss is unknown, so --allow-loss does not apply"};
    const bool fails = whole_loss > policy.allowed_loss;
    return {name, fails,
            fmt::format("{} is lost in all, {} --allow-loss {}", format_share(whole_loss),
                        fails ? "more than" : "within", format_share(policy.allowed_loss))};
  }
  if (std::ranges::count(kAlwaysFailing, warning.cause) > 0)
    return {name, true, "the run is not the one intended"};
  if (info.severity == Severity::degraded) return {name, policy.strict, "fails with --strict"};
  return {name, false, "a note"};
}

}  // namespace

std::vector<TrustFinding> judge_trust(const Completeness& completeness, const TrustPolicy& policy) {
  double whole_loss = 0;
  for (const Warning& warning : completeness.warnings())
    if (describe(warning.cause).severity == Severity::truncated && !policy.allow.contains(warning.cause))
      whole_loss += warning.share.value_or(0);
  std::vector<TrustFinding> findings;
  if (completeness.samples() == 0) findings.push_back({"no_samples", true, "there is nothing to judge"});
  for (const Warning& warning : completeness.warnings())
    findings.push_back(judge_one(warning, policy, whole_loss));
  return findings;
}

CheckOutcome check(const Selection& selection, const TrustPolicy& policy) {
  CheckOutcome outcome{Report(Completeness(selection))};
  Report& report = outcome.report;
  Table table{.columns = {{"name", "Cause"}, {"status", "Status"}, {"reason", "Why"}}};
  std::vector<std::string> failed;
  for (const TrustFinding& finding : judge_trust(report.completeness, policy)) {
    table.rows.push_back({finding.name, std::string(finding.fails ? "fail" : "allowed"), finding.reason});
    if (finding.fails) failed.push_back(finding.name);
  }
  if (table.rows.empty())
    for (Column& column : table.columns) column.title.clear();
  outcome.exit_status = failed.empty() ? 0 : kExitUntrusted;
  report.facts.push_back({{"exit_status", ""}, int64_t{outcome.exit_status}});
  report.tables.push_back(std::move(table));
  report.notes.push_back(failed.empty()
                             ? "PASS"
                             : fmt::format("FAIL: the data cannot be trusted ({})", fmt::join(failed, ", ")));
  return outcome;
}

}  // namespace candor
