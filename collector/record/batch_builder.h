// Interns stacks and gathers samples into the next batch for the writer.
#pragma once

#include <span>

#include "collector/storage/writer.h"
#include "collector/tasks/task_table.h"

namespace candor {

/// A stack in pieces, each innermost first.
struct StackParts {
  std::span<const uint64_t> kernel;
  std::span<const Frame> inner;
  std::span<const Frame> outer;
};

/// Adding allocates nothing once the tables have grown to the size that the target needs.
class BatchBuilder {
 public:
  explicit BatchBuilder(const Run& run)
      : origin_(run.start_monotonic),
        origin_realtime_(run.start_realtime),
        events_{.counter_count = run.events.size()} {}

  /// Times come in as CLOCK_MONOTONIC. This fills in the sample's thread and stack.
  void add(Task& task, Sample sample, const StackParts& stack, std::span<const uint64_t> counters = {});
  /// For a region, it is the task's innermost one, and `name` is not used.
  void add_marker(Task& task, Sample marker, const std::string& name);
  void add(const Tick& tick) { events_.ticks.push_back(tick); }

  bool full() const;
  Batch take();
  /// Of all batches so far.
  uint64_t samples() const { return samples_; }
  Nanos cpu_time() const { return cpu_time_; }
  uint64_t partial_stacks() const { return partial_stacks_; }

  Nanos relative(Nanos monotonic) const { return std::max<Nanos>(monotonic - origin_, 0); }

 private:
  void place(Task& task, Sample& sample);
  uint32_t name_node(uint32_t parent, const std::string& name);
  uint32_t region_node(Task& task);
  uint32_t module_id(CodeFile& code, const Process& process);
  uint32_t node_id(uint32_t parent, CodeFile& code, uint64_t address, const Process& process);

  Nanos origin_;
  Nanos origin_realtime_;
  uint64_t number_ = 1;
  Tables tables_;
  Events events_;
  std::vector<NameSource> sources_{1};
  CodeFile kernel_{Module{ModuleKind::kernel, "[kernel]"}};
  CodeFile unmapped_{Module{ModuleKind::unmapped, "[unknown]"}};
  Module marker_name_{ModuleKind::marker};
  uint64_t samples_ = 0;
  Nanos cpu_time_ = 0;
  uint64_t partial_stacks_ = 0;
};

}  // namespace candor
