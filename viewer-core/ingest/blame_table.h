// Writes the table `blame`: waiting time, under the stacks that caused it.
#pragma once

#include "viewer-core/ingest/blame_pool.h"
#include "viewer-core/ingest/stretches.h"
#include "viewer-core/store/schema.h"

namespace candor {

inline constexpr const char* kUnexplainedLabel = "[unexplained]";
inline constexpr const char* kBlockedLabel = "[blocked]";
inline constexpr const char* kUnsampledLabel = "[unsampled]";

class BlameTable {
 public:
  BlameTable(const Database& database, Catalog& catalog);

  /// A stretch without a stack gets the label of its kind.
  void add(BlameKind kind, const Stretch& culprit, BlamePool::Claim claim);
  /// The row has the thread that waited.
  void add_unexplained(BlameKind kind, const Stretch& waiter, BlamePool::Claim claim);
  void flush() { rows_.flush(); }

 private:
  uint32_t label(uint32_t& id, const char* name);

  Catalog& catalog_;
  TwinTable rows_;
  uint32_t unexplained_ = 0;
  uint32_t blocked_ = 0;
  uint32_t unsampled_ = 0;
};

}  // namespace candor
