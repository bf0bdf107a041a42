// Tells whether threads change between work and waiting faster than they are sampled. Then the samples still
// measure how much each thread waited, but not what the others did meanwhile.
#pragma once

#include <array>
#include <unordered_map>

#include "viewer-core/ingest/stretches.h"
#include "viewer-core/ingest/warnings.h"

namespace candor {

struct Blur {
  // Both by whether it is waiting
  std::array<Nanos, 2> time{};
  std::array<Nanos, 2> time_in_short_spells{};
  Nanos sampled_time = 0;
  int64_t samples = 0;
  Nanos longest_slot = 0;

  void add(const Blur& other);
  void note_slot(Nanos length) { longest_slot = std::max(longest_slot, length); }
  Nanos mean_sample() const { return sampled_time / std::max<int64_t>(samples, 1); }
  /// Whether blame is blurred. If that matters, it adds the reason to `facts`. `who` is a plural.
  bool report(const std::string& who, IngestFacts& facts) const;
};

class BlurMeter {
 public:
  explicit BlurMeter(Blur& blur) : blur_(blur) {}

  /// Each thread's stretches come in order of time.
  void add(const Stretch& stretch, bool waiting);

 private:
  /// A time in which one thread only works, or only waits
  struct Spell {
    bool waiting = false;
    Nanos length = 0;
  };

  Blur& blur_;
  std::unordered_map<uint32_t, Spell> spells_;  // By thread
};

}  // namespace candor
