// Writes the sums that a job's summary has in place of samples. viewer-core/store/sums.h lists them.
#pragma once

#include <functional>

#include "viewer-core/ingest/blame_pool.h"
#include "viewer-core/ingest/stretches.h"
#include "viewer-core/ingest/wall.h"
#include "viewer-core/store/schema.h"
#include "viewer-core/store/sums.h"

namespace candor {

/// Finds, for each stack, the first that has the same functions and the same call site of MPI.
class FunctionPaths {
 public:
  explicit FunctionPaths(const Catalog& catalog) : catalog_(catalog) {}

  uint32_t first_alike(uint32_t stack) {
    while (first_alike_.size() <= stack) add_next_stack();
    return first_alike_[stack];
  }

 private:
  void add_next_stack();

  const Catalog& catalog_;
  std::vector<uint32_t> first_alike_{0};  // By stack
  Interner<SumKey> paths_;
  std::vector<uint32_t> first_of_path_{0};
};

class ThreadSums {
 public:
  using FirstAlike = std::function<uint32_t(uint32_t stack)>;

  ThreadSums(const Database& database, size_t counters, FirstAlike first_alike);

  /// `cores` are those of its recording.
  void add_sample(const Sample& sample, const WallShare& share, bool is_useful, double cores,
                  std::span<const uint64_t> counters);
  void add_blame(BlameKind kind, const Stretch& row, BlamePool::Claim claim);
  void add_time_in_mpi(const Stretch& stretch);
  void flush();

 private:
  FirstAlike first_alike_;
  SumTable totals_;
  SumTable cores_;
  SumTable mpi_;
  SumTable thread_blame_;
  SumTable stack_blame_;
};

}  // namespace candor
