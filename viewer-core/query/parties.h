// The ranks of a job, or the threads of its teams: those among whom work should be spread evenly.
#pragma once

#include <boost/container/flat_map.hpp>
#include <map>

#include "viewer-core/query/selection.h"

namespace candor {

/// How one quantity differs between the parties.
struct Spread {
  double sum = 0;
  double least = 0;
  double mean = 0;
  double most = 0;
  int64_t party_with_most = 0;
  double excess = 0;  // The most minus the mean, summed over the groups
};

class Parties {
 public:
  /// By party; those that are absent have zero. There is one of these for each function, so it is compact.
  using Values = boost::container::flat_map<int64_t, double>;

  /// A party is the number of a rank. GROMACS's thread-MPI has none, so its threads are numbered from 0.
  static Parties ranks(const Selection& selection);
  /// A party is the id of a thread.
  static Parties team_threads(const Selection& selection);

  std::optional<int64_t> of(uint32_t thread) const { return by_thread_[thread]; }
  const Values& zeros() const { return zeros_; }
  size_t count() const { return zeros_.size(); }
  /// Each team is a group, and so are all ranks. Groups that have none of the quantity do not count.
  Spread spread(const Values& values) const;

 private:
  explicit Parties(const Profile& profile) : by_thread_(profile.threads.size()) {}
  void add(uint32_t thread, int64_t party);

  std::vector<std::optional<int64_t>> by_thread_;
  Values zeros_;
  std::map<int64_t, uint32_t> team_of_party_;  // Empty for ranks
  std::map<uint32_t, size_t> team_sizes_;
};

/// How many copies of the program run side by side: one for each rank that is chosen, and at least one.
int64_t concurrent_copies(const Selection& selection);

}  // namespace candor
