#include "collector/unwind/rule_table.h"

#include <algorithm>
#include <utility>

namespace candor {

const CodeMap::Site& RuleTable::insert(RuleKey key, CodeMap::Site site) {
  constexpr size_t kMaxEntries = size_t{1} << 16;
  constexpr size_t kMaxComplexRules = 2048;

  if (complex_rules_.size() == kMaxComplexRules) {
    entries_.assign(entries_.size(), {});
    complex_rules_.clear();
  }
  // Small programs never pay for a large table.
  ++added_;
  if (added_ > entries_.size() / 2 && entries_.size() < kMaxEntries) grow();
  Rule& rule = site.rule;
  if (rule.kind == Rule::Kind::complex) rule.complex = &complex_rules_.emplace_back(*rule.complex);
  return put({key.tag, site});
}

const CodeMap::Site& RuleTable::put(const Entry& entry) {
  Entry* set = &entries_[set_of(entry.tag, entry.site.place.address)];
  std::shift_right(set, set + kWays, 1);
  *set = entry;
  return set->site;
}

void RuleTable::grow() {
  constexpr size_t kGrowth = 8;
  const std::vector<Entry> known = std::exchange(entries_, std::vector<Entry>(entries_.size() * kGrowth));
  for (auto entry = known.rbegin(); entry != known.rend(); ++entry)  // The oldest of each set first
    if (entry->tag != 0) put(*entry);
}

}  // namespace candor
