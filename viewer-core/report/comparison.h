// A run beside its baselines: what `diff`, `check` and the page share.
#pragma once

#include "viewer-core/query/change.h"
#include "viewer-core/report/report.h"

namespace candor {

class Comparison {
 public:
  Comparison(const Selection& selection, Dimension by);
  /// Among other baselines, the run itself would hide its own growth.
  bool is_own_run(const Selection& baseline) const;
  /// False for a run that is among the baselines already: counted again, it would hide the noise.
  bool add_baseline(const std::string& name, const Selection& selection);

  const Tally& now() const { return now_; }
  const std::vector<Baseline>& baselines() const { return baselines_; }
  const std::vector<Tally>& tallies() const { return tallies_; }
  Dimension by() const { return by_; }
  Changes changes() const { return compare(now_, tallies_); }

  /// By condition, how the first baseline that differs in it does.
  std::map<std::string, std::string> differences() const;
  /// What of the runs is left out, if anything.
  const std::string& blind_spot() const { return blind_spot_; }
  /// Says where the noise figures come from.
  std::string noise_note() const;
  /// What the speed probe says of the machine, if that is notable.
  std::string speed_note() const;

 private:
  Dimension by_;
  Tally now_;
  std::vector<Baseline> baselines_;
  std::vector<Tally> tallies_;
  std::vector<std::pair<Nanos, std::string>> runs_;  // Start and host
  std::pair<Nanos, std::string> own_run_;
  std::string blind_spot_;
};

Report diff_view(const Selection& selection, const Comparison& comparison, size_t limit);

}  // namespace candor
