// Wall time across recordings that ran side by side.
//
// Each recording's samples split its own wall clock. Together they must split one clock: in each short
// slot of time, a recording gets a share in proportion to its useful work. So a rank that computes alone
// gets all of that time, and one of four gets a quarter.
#pragma once

#include <vector>

#include "viewer-core/query/profile.h"

namespace candor {

class SharedWall {
 public:
  SharedWall(const Profile& profile, const std::vector<bool>& recordings);

  /// What to multiply a sample's wall time by.
  double factor(uint32_t recording, Nanos time) const { return factors_[place(recording, time)]; }

 private:
  size_t place(uint32_t recording, Nanos time) const;

  Nanos step_;
  size_t slots_;
  std::vector<float> factors_;
};

}  // namespace candor
