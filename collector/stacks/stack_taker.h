// Gives each sample its stack: from the kernel's copy where that is enough, and otherwise with the help
// of one look at the live thread for each round of reading the rings.
#pragma once

#include "collector/record/batch_builder.h"
#include "collector/stacks/stopped_stacks.h"

namespace candor {

class StackTaker {
 public:
  StackTaker(BatchBuilder& batch, RuleCache& rules, StillStacks& still)
      : batch_(batch), rules_(rules), still_(still) {}

  /// Call after the rings' heads have been read, so that the next look comes after every sample of the round.
  void begin_round() { ++round_; }
  void add(Task& task, const RawSample& raw, Sample sample);

  /// Whether some thread has lately needed looks, which should then come often.
  bool recovering(Nanos time) const;
  /// Whether more looks might lately have helped.
  bool struggling(Nanos time) const;
  /// Frees what threads hold that no longer need it.
  void sweep(TaskTable& table, Nanos time);

 private:
  StackEnd recover(Task& task, Nanos time, Cursor& cursor, CodeMap& code, StackParts& stack);

  BatchBuilder& batch_;
  RuleCache& rules_;
  StillStacks& still_;
  std::vector<Frame> frames_;
  uint64_t round_ = 0;
  Nanos last_recovery_ = 0;
  Nanos last_struggle_ = 0;
};

}  // namespace candor
