// The nightly gate.
#pragma once

#include <set>

#include "viewer-core/report/comparison.h"

namespace candor {

inline constexpr int kExitRegression = 1;
inline constexpr int kExitBadUsage = 2;
inline constexpr int kExitUntrusted = 3;

struct TrustPolicy {
  bool strict = false;
  bool fail_on_truncation = false;  // Whatever else is allowed
  bool fail_on_inconclusive = false;
  std::set<Cause> fail_on;
  std::set<Cause> allow;
  double allowed_loss = 0;       // A share of the data
  double max_regression = 0.05;  // A share of the baseline's total
};

/// Why growth can be neither confirmed nor ruled out.
enum class Doubt : uint8_t { none, noise, slower_machine, faster_machine, preempted };

struct Finding {
  std::string name;  // A cause, a condition such as "no_samples", or what has grown
  int status = 0;    // The exit status that it asks for
  std::string reason;
  std::string metric;  // Empty unless it is about growth
  Change change;
  double discounted_change = 0;
  Doubt doubt = Doubt::none;
};

/// One finding for each warning.
std::vector<Finding> judge_trust(const Completeness& completeness, const TrustPolicy& policy);
/// Whether the baselines can be trusted, are like the run, and can show growth as small as the threshold.
std::vector<Finding> judge_comparability(const Comparison& comparison, const TrustPolicy& policy);

struct GrowthFindings {
  std::vector<Finding>
      findings;  // The functions that have grown or may have, the worst first; then the totals
  double pace = 1;
  bool heeds_speed_probe = false;
  std::string doubts;  // What leaves findings inconclusive, and what would settle them
};
GrowthFindings judge_regressions(const Comparison& comparison, const TrustPolicy& policy);

struct CheckOutcome {
  Report report;
  int exit_status = 0;
  std::vector<Finding> findings;
};

/// `comparison` may be null.
CheckOutcome check(const Selection& selection, const Comparison* comparison, const TrustPolicy& policy);

void print_junit(const std::vector<Finding>& findings, std::FILE* out);

}  // namespace candor
