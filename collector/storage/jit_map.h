// The files in which a JIT compiler names its code: /tmp/perf-PID.map, whose lines are "START SIZE name", and
// jitdump files.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "collector/storage/batch.h"
#include "schemas/elf/symbol.h"

namespace candor {

/// The names of one process's code, and the addresses that were sampled in it. What its own files do not
/// name, those of the processes that it was forked from may.
///
/// Anyone can put a file into /tmp, and an earlier process with this pid may have left one. So a map must be
/// no older than its process, and belong to the user of that, to ours or to root.
class JitMap {
 public:
  void add_samples(const NameSource& source, const std::vector<uint64_t>& addresses);
  /// The functions that hold a sampled address, as the files list them now.
  std::vector<Symbol> read_sampled_symbols();

  size_t address_count() const { return addresses_.size(); }
  /// Why a map that is there is not used. Empty if it is used, or there is none.
  const std::string& why_ignored() const { return why_ignored_; }

 private:
  void open_maps();
  Fd open_map(const JitWriter& writer);
  bool is_trusted(uint32_t owner) const;

  NameSource source_;
  std::vector<Fd> maps_;  // For each writer
  std::set<uint64_t> addresses_;
  std::set<uint32_t> users_;  // All that the writers were seen to run as
  std::string why_ignored_;
};

}  // namespace candor
