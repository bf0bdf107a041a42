// The Python function behind native frames that were recovered, as under the large frames of BLAS.
//
// The evaluator's variables are then in a snapshot, and so of a later instant. But a snapshot with the
// sample's native frames shows some call that led to them. If all such snapshots have shown one function, or
// one line, that is inferred. If they differ, those before and after the sample must agree, and that rule
// must pass its test, as in steady_calls.h.
#pragma once

#include "collector/stacks/python/variables.h"

namespace candor::python {

/// Of one thread.
class RecoveredCalls {
 public:
  /// `path` stands for the native frames. Each round has one snapshot, and so at most one sighting of it.
  void add(uint64_t path, const Running& seen, const Look& look);
  bool has_sighting(uint64_t path, const Look& look) const;
  std::optional<Running> running_at(uint64_t path, Nanos time) const;
  size_t memory() const { return by_path_.size() * sizeof(Path); }

 private:
  class Sightings {
   public:
    void add(uint64_t value, Nanos time);
    /// Whether the last value can be taken for that at `time`.
    bool holds_at(Nanos time) const;

   private:
    uint64_t count_ = 0;
    uint64_t last_ = 0;
    uint64_t before_last_ = 0;
    bool has_changed_ = false;
    Nanos same_since_ = 0;
    Nanos last_time_ = 0;
    TrackRecord record_;
  };
  struct Path {
    Running last;
    uint64_t round = 0;
    Sightings function;
    Sightings line;
  };

  std::unordered_map<uint64_t, Path> by_path_;
};

}  // namespace candor::python
