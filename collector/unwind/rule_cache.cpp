#include "collector/unwind/rule_cache.h"

namespace candor {
namespace {

constexpr size_t kWays = 4;
constexpr size_t kFirstEntries = size_t{1} << 10;
constexpr size_t kMaxEntries = size_t{1} << 16;
constexpr size_t kMaxComplexRules = 2048;

}  // namespace

RuleCache::RuleCache() : entries_(kFirstEntries) {}

const CodeMap::Site& RuleCache::site(CodeAddress place, bool is_return) {
  const uint64_t tag = uint64_t{place.code->serial()} * 2 + is_return;
  const auto set_of = [&] { return &entries_[hash_mix(tag, place.address) * kWays & (entries_.size() - 1)]; };
  Entry* set = set_of();
  for (size_t way = 0; way < kWays; ++way)
    if (set[way].tag == tag && set[way].site.place.address == place.address) return set[way].site;

  // Small programs never pay for a large table.
  const bool grow = ++filled_ > entries_.size() / 2 && entries_.size() < kMaxEntries;
  if (grow || complex_rules_.size() == kMaxComplexRules) {
    entries_.assign(grow ? entries_.size() * 8 : entries_.size(), {});
    complex_rules_.clear();
    set = set_of();
  }
  Rule rule = place.code->rule_at(place.address, is_return, scratch_);
  if (rule.kind == Rule::Kind::complex) rule.complex = &complex_rules_.emplace_back(scratch_);
  std::shift_right(set, set + kWays, 1);
  *set = {tag, {place, rule, place.code->module().kind}};
  return set->site;
}

const CodeMap::Site& ProcessCode::locate(uint64_t pc, bool is_return) {
  // A call that never returns can be the last instruction of its function.
  const CodeAddress place = space_.find(pc - is_return, time_);
  if (place.code) return rules_.site(place, is_return);
  unmapped_.place = {nullptr, pc};
  return unmapped_;
}

bool ProcessCode::call_reaches(uint64_t target, uint64_t pc) {
  const CodeAddress from = space_.find(target, time_);
  const CodeAddress to = space_.find(pc, time_);
  if (!from.code || !to.code) return false;
  const std::optional<Symbol> called = from.code->function_at(from.address);
  const std::optional<Symbol> running = to.code->function_at(to.address);
  if (!called || !running) return false;
  return (from.code == to.code && called->start == running->start) ||
         called->name == running->name + "@plt" || running->name == called->name + ".cold";
}

}  // namespace candor
