// Remembers rules, so that libdw is asked once per address.
#pragma once

#include <deque>
#include <vector>

#include "collector/unwind/unwinder.h"

namespace candor {

/// A fixed number of entries, in sets of four; a new rule pushes out the oldest of its set.
class RuleCache {
 public:
  RuleCache();
  /// The result is valid until the next call.
  const CodeMap::Site& site(CodeAddress place, bool is_return);

 private:
  struct alignas(64) Entry {
    uint64_t tag = 0;  // The file's serial, and whether the address is a return address
    CodeMap::Site site;
  };

  std::vector<Entry> entries_;
  size_t filled_ = 0;
  std::deque<ComplexRule> complex_rules_;
  ComplexRule scratch_;
};

/// One process's code at one time.
class ProcessCode final : public CodeMap {
 public:
  ProcessCode(AddressSpace& space, RuleCache& rules, Nanos time)
      : space_(space), rules_(rules), time_(time) {}

  const Site& locate(uint64_t pc, bool is_return) override;
  bool in_plt(CodeAddress place) override { return place.code->in_plt(place.address); }
  bool call_reaches(uint64_t target, uint64_t pc) override;

 private:
  AddressSpace& space_;
  RuleCache& rules_;
  Nanos time_;
  Site unmapped_;
};

}  // namespace candor
