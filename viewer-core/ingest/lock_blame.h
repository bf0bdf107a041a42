// Blame for locks. The collector has found their owners, so what is left to do is the balance: the waiting in
// lock calls that no owner accounts for is unexplained.
#pragma once

#include <map>
#include <span>

#include "viewer-core/ingest/blame_table.h"

namespace candor {

class LockBlame {
 public:
  LockBlame(const Catalog& catalog, BlameTable& table) : catalog_(catalog), table_(table) {}

  /// The samples of one recording, in order of time. `offset` is its time zero.
  void add(std::span<const Sample> samples, Nanos offset);

 private:
  bool is_lock_wait(const Sample& sample) const;
  std::map<uint32_t, double> contenders_by_process(std::span<const Sample> samples) const;

  const Catalog& catalog_;
  BlameTable& table_;
  std::map<uint32_t, Nanos> blamed_ahead_;  // By process. An owner is blamed before the wait has ended.
};

}  // namespace candor
