// The file /tmp/perf-PID.map, in which a JIT compiler names its code. Each line is "START SIZE name".
#pragma once

#include <set>
#include <string>
#include <vector>

#include "collector/storage/batch.h"
#include "schemas/elf/symbol.h"

namespace candor {

/// The map of one process, and the addresses that were sampled in it.
///
/// Anyone can put a file into /tmp, and an earlier process with this pid may have left one. So the map must
/// be no older than the process, and belong to its user, to ours or to root.
class JitMap {
 public:
  explicit JitMap(NameSource process) : process_(std::move(process)) {}

  void add_samples(const NameSource& process, const std::vector<uint64_t>& addresses);
  /// The functions that hold a sampled address, as the map lists them now.
  std::vector<Symbol> read_sampled_symbols();

  size_t address_count() const { return addresses_.size(); }
  /// Why the map that is there is not used. Empty if it is used, or there is none.
  const std::string& why_ignored() const { return why_ignored_; }

 private:
  void try_to_open();
  bool is_trusted(uint32_t owner) const;

  NameSource process_;
  Fd file_;
  std::set<uint64_t> addresses_;
  std::set<uint32_t> users_;  // All that the process was seen to run as
  std::string why_ignored_;
};

}  // namespace candor
