// Learns from their samples which threads wait for each other, in teams and in MPI.
#pragma once

#include <set>
#include <vector>

#include "viewer-core/ingest/catalog.h"

namespace candor {

struct ThreadPart {
  bool is_worker = false;
  bool is_primary = false;
  bool calls_mpi = false;
  uint32_t last_primary = 0;  // Of a worker
};

class Teams {
 public:
  explicit Teams(Catalog& catalog) : catalog_(catalog) {}

  /// `sample` has the stack that was recorded.
  void observe(const Sample& sample);
  void note_primary(uint32_t worker, uint32_t primary);
  /// Whether any thread of the current recording has been in a runtime, or is a rank.
  bool any_runtime() const { return any_runtime_; }
  /// Gives the catalog the teams of the threads from `first_thread` on.
  void end_recording(uint32_t first_thread);

  const ThreadPart& part(uint32_t thread) const { return parts_[thread]; }

 private:
  uint32_t primary_of(uint32_t thread) const;

  Catalog& catalog_;
  std::vector<ThreadPart> parts_;          // By thread
  std::set<uint32_t> spinning_processes_;  // In functions that the user has named
  bool any_runtime_ = false;
};

}  // namespace candor
