// Opens DWARF with libdw, and remembers why a part of it cannot be read.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <optional>
#include <string>

#include "viewer-core/symbols/module_files.h"

namespace candor {

using DwarfPtr = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

/// What keeps a module from having all its lines and inlined frames.
struct DebugProblems {
  bool lacks_parts = false;  // A `.dwo` or dwz file that was needed has not been found.
  std::string unreadable;    // The first reason why something that is there cannot be read

  void note_unreadable(std::string reason) {
    if (unreadable.empty()) unreadable = std::move(reason);
  }
  /// Adds libdw's last error.
  void note_libdw_error(std::string_view what);
};

inline constexpr int kMaxReferences = 16;  // In one chain

/// The DIE that attribute `name` refers to.
std::optional<Dwarf_Die> referenced_by(Dwarf_Die& die, unsigned name);
/// The DIE that this one is an instance or the definition of.
std::optional<Dwarf_Die> origin_of(Dwarf_Die& die);
/// Of the DIE itself, or else of its origins. Returns `attribute`, or null.
Dwarf_Attribute* inherited_attribute(Dwarf_Die die, unsigned name, Dwarf_Attribute& attribute);
const char* text_attribute(Dwarf_Die& die, unsigned name);

/// A module's DWARF, with the file in which dwz has put what several modules share.
class DwarfFile {
 public:
  /// `files` must outlive this.
  DwarfFile(const ModuleFiles& files, const SearchPaths& search, DebugProblems& problems);

  /// Null if there is none that can be read.
  Dwarf* handle() const { return dwarf_.get(); }
  /// Without the shared file, only line tables can be read.
  bool has_scopes() const { return has_scopes_; }

 private:
  std::unique_ptr<ElfFile> shared_file_;
  DwarfPtr shared_{nullptr, dwarf_end};
  DwarfPtr dwarf_{nullptr, dwarf_end};
  bool has_scopes_ = true;
};

}  // namespace candor
