// How often one kind of inference has been wrong, when a later read could test it.
#pragma once

#include <cstdint>

namespace candor::python {

class TrackRecord {
 public:
  static constexpr uint32_t kTrialsPerError = 50;  // At the least, for the inference to be used

  void add(bool was_right) {
    ++trials_;
    errors_ += was_right ? 0 : 1;
    if (trials_ < kMemory) return;
    trials_ /= 2;
    errors_ /= 2;
  }
  bool is_good(uint32_t least_trials) const {
    return trials_ >= least_trials && errors_ * kTrialsPerError <= trials_;
  }

 private:
  static constexpr uint32_t kMemory = 512;

  uint32_t trials_ = 0;
  uint32_t errors_ = 0;
};

}  // namespace candor::python
