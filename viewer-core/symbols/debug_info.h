// Lines and inlined frames from DWARF. Only the units that hold a sampled address are read.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "schemas/format/packed.h"
#include "viewer-core/symbols/module_files.h"

namespace candor {

class DebugInfo {
 public:
  /// `files` must outlive this.
  DebugInfo(const ModuleFiles& files, const SearchPaths& search);

  /// Innermost first. The last is the function that the code belongs to; its name may be empty.
  std::vector<SourceFrame> frames_at(uint64_t address);
  /// Whether a `.dwo` or dwz file that was needed has not been found.
  bool lacks_parts() const { return lacks_parts_; }

 private:
  using DwarfPtr = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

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
    std::vector<Scope> scopes;
    std::vector<Range> functions;
  };

  static void add_ranges(Dwarf_Die& die, uint32_t owner, std::vector<Range>& ranges);
  static const Range* find(const std::vector<Range>& sorted, uint64_t address);
  void read_unit(Unit& unit);
  void read_children(Unit& unit, Dwarf_Die& parent, uint32_t scope, uint32_t function, int depth);
  const std::string& name_of(Dwarf_Die& die);

  std::unique_ptr<ElfFile> shared_file_;
  DwarfPtr shared_{nullptr, dwarf_end};
  DwarfPtr dwarf_{nullptr, dwarf_end};
  bool scopes_usable_ = true;
  bool lacks_parts_ = false;
  std::vector<Unit> units_;
  std::vector<Range> unit_ranges_;
  std::unordered_map<const char*, std::string> names_;
};

}  // namespace candor
