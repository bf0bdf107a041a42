// Remembers rules, so that libdw is asked once per address.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "collector/tasks/address_space.h"
#include "collector/unwind/unwind_tables.h"
#include "collector/unwind/unwinder.h"

namespace candor {

/// A bounded number of entries, in sets of four; a new rule pushes out the oldest of its set.
class RuleCache {
 public:
  explicit RuleCache(CodeFiles& files);

  /// The result is valid until the next call. With `from_code`, its rule owes nothing to a table.
  const CodeMap::Site& site(CodeAddress place, bool is_return, bool from_code = false);
  /// Null for code that is not in an ELF file.
  UnwindTables* tables_of(CodeFile& code);
  /// Frees the tables of files that have been closed and, beyond a budget, those not used since the last
  /// call.
  void sweep();

 private:
  struct alignas(64) Entry {
    uint64_t tag = 0;  // The file's serial, and the two flags of `site`
    CodeMap::Site site;
  };
  struct Tables {
    std::weak_ptr<CodeFile> code;
    std::shared_ptr<UnwindTables> tables;
    bool used = false;
  };

  Entry* set_of(uint64_t tag, uint64_t address);
  const CodeMap::Site& add(uint64_t tag, CodeAddress place, bool is_return, bool from_code);

  const Host& host_;
  FileThread& files_;
  SearchPaths search_;
  std::unordered_map<uint32_t, Tables> tables_;  // By the file's serial
  std::vector<Entry> entries_;
  size_t added_ = 0;
  std::deque<ComplexRule> complex_rules_;
  ComplexRule scratch_;
  CodeMap::Site unread_;
};

/// One process's code at one time.
class ProcessCode final : public CodeMap {
 public:
  ProcessCode(AddressSpace& space, RuleCache& rules, Nanos time)
      : space_(space), rules_(rules), time_(time) {}

  const Site& locate(uint64_t pc, bool is_return) override;
  const Site& read_code(CodeAddress place, bool is_return) override {
    return rules_.site(place, is_return, true);
  }
  CodeAddress function_start(CodeAddress place) override;
  bool in_plt(CodeAddress place) override;
  bool call_reaches(uint64_t target, uint64_t pc) override;

 private:
  std::optional<Symbol> function_at(CodeAddress place);

  AddressSpace& space_;
  RuleCache& rules_;
  Nanos time_;
  Site unmapped_;
};

}  // namespace candor
