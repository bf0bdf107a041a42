// Judges whether one function, or the whole run, has grown.
//
// Each time is compared twice: as it was measured, and with the machine discounted (query/discount.h).
//
//   over the threshold as measured?   and discounted, beyond the noise?
//   yes                               yes                                 regression
//   yes                               no                                  inconclusive
//   no                                yes                                 inconclusive
//   no                                no                                  pass, if the noise allows
#pragma once

#include "viewer-core/query/discount.h"
#include "viewer-core/report/check.h"

namespace candor {

class GrowthJudge {
 public:
  GrowthJudge(const Tally& now, std::span<const Tally> baselines, double max_regression);

  const Changes& measured() const { return measured_; }
  double pace() const { return runs_.pace; }
  /// Otherwise the speed probe has a say in the noise.
  bool pace_narrows_noise() const {
    return runs_.pace_is_reliable && runs_.baselines.size() >= kBaselinesForNoise;
  }
  double threshold(Measure measure) const { return max_regression_ * measured_.whole[measure].baseline; }
  /// `row` is one of `measured()`. The measure is `cpu` or `wall`.
  Finding judge(const ChangeRow& row, Measure measure) const;

 private:
  /// The wall time that a row's usual work would take on as many cores as each run gave it.
  struct Parallelism {
    Change wall;
    double cores_before = 0;
    double cores_now = 0;
  };

  bool is_whole(const ChangeRow& row) const { return &row == &measured_.whole; }
  const Change& discounted_change(const ChangeRow& row, Measure measure) const;
  std::optional<Parallelism> parallelism_of(const ChangeRow& row) const;
  Doubt excuse_for(const Change& measured, const Change& discounted) const;

  double max_regression_;
  Changes measured_;
  Discounted runs_;
  Changes discounted_;
  std::map<std::string_view, const ChangeRow*> discounted_rows_;
};

}  // namespace candor
