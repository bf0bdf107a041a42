// The nightly gate.
#pragma once

#include <set>

#include "viewer-core/report/report.h"

namespace candor {

inline constexpr int kExitRegression = 1;
inline constexpr int kExitBadUsage = 2;
inline constexpr int kExitUntrusted = 3;

struct TrustPolicy {
  bool strict = false;
  std::set<Cause> fail_on;
  std::set<Cause> allow;
  double allowed_loss = 0;  // A share of the data
};

struct TrustFinding {
  std::string name;  // A cause, or "no_samples"
  bool fails = false;
  std::string reason;
};

/// One finding for each warning.
std::vector<TrustFinding> judge_trust(const Completeness& completeness, const TrustPolicy& policy);

struct CheckOutcome {
  Report report;
  int exit_status = 0;
};

CheckOutcome check(const Selection& selection, const TrustPolicy& policy);

}  // namespace candor
