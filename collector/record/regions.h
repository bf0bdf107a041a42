// Follows each thread's nested regions, and records them, marks and counters as events of the batch.
#pragma once

#include <optional>

#include "collector/record/batch_builder.h"
#include "collector/sources/marker_source.h"

namespace candor {

class Regions {
 public:
  explicit Regions(BatchBuilder& batch) : batch_(batch) {}

  /// In a pause, regions are still followed. One is recorded if it begins or ends outside a pause.
  void set_recording(bool recording) { recording_ = recording; }
  /// For all kinds but `pause` and `resume`.
  void on_event(const Task& task, const MarkerEvent& event);
  /// Ends the thread's open regions.
  void leave(const Task& task, Nanos time);
  /// The name of the thread's innermost open region in the current batch, or zero.
  uint32_t current(const Task& task);
  /// After a gap, a thread may be in regions that are not known, and nothing says for how long.
  std::optional<Nanos> doubtful_since() const { return any_region_ ? first_gap_ : std::nullopt; }
  /// Regions that were nested too deep to record, since the last call.
  uint64_t take_dropped() { return std::exchange(dropped_, 0); }

 private:
  struct OpenRegion {
    std::string name;
    Nanos start = 0;
    bool began_while_recording = false;
    uint64_t batch = 0;  // In which `name_id` is valid
    uint32_t name_id = 0;
  };
  struct ThreadRegions {
    std::vector<OpenRegion> open;  // Outermost first
    size_t too_deep = 0;           // Further ones, which are only counted
    uint32_t lane = 0;
  };

  void begin(const Task& task, const MarkerEvent& event);
  void end(const Task& task, Nanos time);
  void cut(const Task& task, const MarkerEvent& gap);

  BatchBuilder& batch_;
  PerTask<ThreadRegions> threads_;
  bool recording_ = true;
  uint64_t dropped_ = 0;
  bool any_region_ = false;
  std::optional<Nanos> first_gap_;
};

}  // namespace candor
