// A bounded table of the rules at addresses in code files.
#pragma once

#include <deque>
#include <vector>

#include "collector/unwind/unwinder.h"
#include "schemas/base/interner.h"

namespace candor {

struct RuleKey {
  /// With `from_code`, the rule owes nothing to an unwind table.
  RuleKey(CodeAddress place, bool is_return, bool from_code)
      : tag(uint64_t{place.code->serial()} << 2 | uint64_t{from_code} << 1 | uint64_t{is_return}),
        address(place.address) {}

  uint64_t tag;
  uint64_t address;
};

/// Entries are in sets of four; a new rule pushes out the oldest of its set. What the functions return is
/// valid until the next `insert`.
class RuleTable {
 public:
  const CodeMap::Site* find(RuleKey key) const {
    const Entry* set = &entries_[set_of(key.tag, key.address)];
    for (size_t way = 0; way < kWays; ++way)
      if (set[way].tag == key.tag && set[way].site.place.address == key.address) return &set[way].site;
    return nullptr;
  }
  /// It keeps its own copy of a complex rule.
  const CodeMap::Site& insert(RuleKey key, CodeMap::Site site);

 private:
  static constexpr size_t kWays = 4;
  static constexpr size_t kFirstEntries = size_t{1} << 10;

  struct alignas(64) Entry {
    uint64_t tag = 0;  // Zero while it is free
    CodeMap::Site site;
  };

  size_t set_of(uint64_t tag, uint64_t address) const {
    return hash_mix(tag, address) * kWays & (entries_.size() - 1);
  }
  const CodeMap::Site& put(const Entry& entry);
  void grow();

  std::vector<Entry> entries_{kFirstEntries};
  size_t added_ = 0;
  std::deque<ComplexRule> complex_rules_;
};

}  // namespace candor
