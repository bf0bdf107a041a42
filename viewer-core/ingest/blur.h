// Tells whether threads change between work and waiting faster than they are sampled. Then the samples still
// measure how much each thread waited, but not what the others did meanwhile.
#pragma once

#include <array>
#include <unordered_map>

#include "viewer-core/ingest/stretches.h"
#include "viewer-core/ingest/warnings.h"

namespace candor {

class Blur {
 public:
  /// Each thread's stretches come in order of time.
  void add(const Stretch& stretch, bool waiting);
  void note_slot(Nanos length) { longest_slot_ = std::max(longest_slot_, length); }
  /// Whether blame is blurred. If that matters, it adds the reason to `facts`. `who` is a plural.
  bool report(const std::string& who, IngestFacts& facts) const;

 private:
  /// A time in which one thread only works, or only waits
  struct Spell {
    bool waiting = false;
    Nanos length = 0;
  };

  Nanos mean_sample() const { return sampled_time_ / std::max<int64_t>(samples_, 1); }

  std::unordered_map<uint32_t, Spell> spells_;  // By thread
  // Both by whether it is waiting
  std::array<Nanos, 2> time_{};
  std::array<Nanos, 2> time_in_short_spells_{};
  Nanos sampled_time_ = 0;
  int64_t samples_ = 0;
  Nanos longest_slot_ = 0;
};

}  // namespace candor
