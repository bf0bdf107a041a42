// The manifest of the recording in progress. Losses go here and never through the writer's queue,
// so that they are recorded whatever else is full.
//
// The file has two slots, which are written in turn, each with a higher revision. A reader takes the newest
// that is intact, so a kill in the middle of a write loses only that revision.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "schemas/base/file.h"
#include "schemas/format/metadata.h"

namespace candor {

/// Adds `loss` to a list that stays small enough for a manifest slot. Entries of one cause are
/// joined where they nearly touch, or when room runs out; no amount is ever dropped.
void add_loss(std::vector<Loss>& losses, Loss loss);

class Ledger {
 public:
  /// Fills both slots of `file`, so that later writes need no new space. Throws if that fails.
  Ledger(Fd file, Run run);

  // Any thread may call these three.
  void record(Loss loss);
  void update(const std::function<void(Manifest&)>& change);
  Manifest snapshot() const;

  /// Writes the older slot. Only one thread at a time calls this or `close`.
  bool publish();
  /// Writes the closing record, and shrinks the file to it.
  bool close();

 private:
  std::string next_revision();

  Fd file_;
  uint64_t next_slot_ = 0;
  mutable std::mutex mutex_;
  Manifest manifest_;  // Guarded by `mutex_`
};

}  // namespace candor
