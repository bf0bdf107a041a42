// With -gsplit-dwarf, the binary keeps a *skeleton* of each unit, with its line table and its addresses. The
// scopes are in a `.dwo` file for each unit, or in one `.dwp` package for all.
//
// libdw finds a `.dwo` file only where the compiler wrote it, and reads packages only from version 0.191 on.
// For all the rest, this shows it the unit's part of each section as if that were a file.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "viewer-core/symbols/dwarf_file.h"

namespace candor {

class SplitUnits {
 public:
  /// All three must outlive this.
  SplitUnits(const ModuleFiles& files, const SearchPaths& search, DebugProblems& problems)
      : files_(files), search_(search), problems_(problems) {}

  /// The unit that belongs to `skeleton`. It is not linked to it: its file numbers are those of the
  /// skeleton's line table, and its range lists lack the skeleton's base address.
  std::optional<Dwarf_Die> find(Dwarf_Die& skeleton);

 private:
  using Sections = std::map<std::string, std::string_view>;
  /// In the order that they must be built in.
  struct OpenUnit {
    std::string headers;
    std::unique_ptr<Elf, decltype(&elf_end)> elf{nullptr, elf_end};
    DwarfPtr dwarf{nullptr, dwarf_end};
  };

  std::unique_ptr<ElfFile> open_file(const std::string& path);
  std::vector<std::unique_ptr<ElfFile>> open_packages();
  Sections all_sections(const ElfFile& file);
  Sections sections_in_package(const ElfFile& package, uint64_t unit_id);
  std::optional<Dwarf_Die> open_unit(Sections sections, Dwarf_Die& skeleton, uint64_t unit_id);

  const ModuleFiles& files_;
  const SearchPaths& search_;
  DebugProblems& problems_;
  std::optional<std::vector<std::unique_ptr<ElfFile>>> packages_;
  std::vector<std::unique_ptr<ElfFile>> dwo_files_;
  std::deque<OpenUnit> units_;
};

}  // namespace candor
