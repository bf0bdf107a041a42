// Lines and inlined frames from DWARF. Only the units that hold a sampled address are read.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "schemas/elf/symbol_table.h"
#include "schemas/format/packed.h"
#include "viewer-core/symbols/scope_names.h"
#include "viewer-core/symbols/split_units.h"

namespace candor {

class DebugInfo {
 public:
  /// The arguments must outlive this.
  DebugInfo(const ModuleFiles& files, const SymbolTable& symbols, const SearchPaths& search);

  /// Innermost first. The last is the function that the code belongs to; its name may be empty.
  std::vector<SourceFrame> frames_at(uint64_t address);
  /// The names of all functions that start at `address`, if the linker is one that drops the symbols of
  /// those that it folds.
  std::vector<std::string> folded_functions_at(uint64_t address);
  const DebugProblems& problems() const { return problems_; }

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    uint32_t owner;
  };
  /// A function, or one inlined call.
  struct Scope {
    Dwarf_Die die;
    uint32_t parent;             // Itself, for a function
    std::vector<Range> inlined;  // Of a function: all its inlined calls, outer ones first
  };
  struct Unit {
    Dwarf_Die die;
    std::string folder;
    bool read = false;
    Dwarf_CU* unlinked = nullptr;  // The split unit, where it comes from SplitUnits
    std::vector<Scope> scopes;
    std::vector<Range> functions;
    std::unordered_map<const void*, uint64_t> starts;  // Of its functions, by their declarations
  };

  void add_ranges(const Unit& unit, Dwarf_Die& die, uint32_t owner, std::vector<Range>& ranges);
  static const Range* find(const std::vector<Range>& sorted, uint64_t address);
  void read_unit(Unit& unit);
  void read_children(Unit& unit, Dwarf_Die& parent, uint32_t scope, uint32_t function, int depth);
  static std::string file_attribute(Unit& unit, Dwarf_Die& die, unsigned name);
  std::string name_of(const Unit& unit, Dwarf_Die& die);

  const SymbolTable& symbols_;
  DebugProblems problems_;
  DwarfFile dwarf_;
  SplitUnits split_units_;
  ScopeNames names_;
  bool is_linked_by_gold_ = false;
  std::vector<Unit> units_;
  std::vector<Range> unit_ranges_;
};

}  // namespace candor
