// Reads the stack of a thread that holds still, because it is stopped or blocked, from its live memory.
#pragma once

#include "collector/tasks/task_table.h"
#include "collector/unwind/rule_cache.h"

namespace candor {

class StillStacks {
 public:
  /// With `confirm_mappings`, the sampler reports none, so each stack's are checked against /proc.
  StillStacks(TaskTable& table, RuleCache& rules, bool confirm_mappings)
      : table_(table), rules_(rules), confirm_mappings_(confirm_mappings) {}

  /// Replaces `frames`.
  StackEnd read(Task& task, Cursor& cursor, std::vector<Frame>& frames);

 private:
  TaskTable& table_;
  RuleCache& rules_;
  bool confirm_mappings_;
  LiveMemory looks_[2];
  uint32_t last_thread_ = 0;
};

}  // namespace candor
