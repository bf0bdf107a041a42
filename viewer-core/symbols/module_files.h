// Finds the files that describe a recorded module. Each is verified, so a rebuilt binary is never used.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "schemas/elf/elf_file.h"
#include "schemas/elf/symbol.h"
#include "schemas/format/trace.h"

namespace candor {

struct ModuleFiles {
  std::unique_ptr<ElfFile> binary;
  std::unique_ptr<ElfFile> debug;  // If the binary has no DWARF, or is gone
  std::string debug_folder;        // Where the file with the DWARF is
  std::string recorded_path;
  std::string damaged;  // The name of a debug file that is there, and is no whole ELF file

  const ElfFile* with_dwarf() const;
};

/// Asks the debuginfod servers in DEBUGINFOD_URLS, if any, for what is not on this machine. `kept` are the
/// symbols that the collector saw in the module.
ModuleFiles find_module_files(const Module& module, const SearchPaths& search,
                              std::span<const Symbol> kept = {});

/// Leads to the file in which dwz has put what several debug files share.
struct SharedFileLink {
  std::string path;
  std::string id;  // That file's build id, or the checksum in its `.debug_sup`
};

/// DWARF 5's form of the link. The shared file itself has one too, without a path.
std::optional<SharedFileLink> read_debug_sup(const ElfFile& file);

std::unique_ptr<ElfFile> find_shared_debug_file(const SharedFileLink& link, const std::string& linked_from,
                                                const SearchPaths& search);

/// Gives debuginfod time limits unless the user has. Call before any thread starts.
void limit_debuginfod();

}  // namespace candor
