// Finds the files that describe a recorded module. Each is verified, so a rebuilt binary is never used.
#pragma once

#include <memory>
#include <string>

#include "schemas/elf/elf_file.h"
#include "schemas/format/trace.h"

namespace candor {

struct ModuleFiles {
  std::unique_ptr<ElfFile> binary;
  std::unique_ptr<ElfFile> debug;  // If the binary has no DWARF, or is gone
  std::string debug_folder;        // Where the file with the DWARF is

  const ElfFile* with_dwarf() const;
};

/// Asks the debuginfod servers in DEBUGINFOD_URLS, if any, for what is not on this machine.
ModuleFiles find_module_files(const Module& module, const SearchPaths& search);

/// The file in which dwz has put what several debug files share.
std::unique_ptr<ElfFile> find_shared_debug_file(const std::string& link, const std::string& build_id,
                                                const std::string& linked_from, const SearchPaths& search);

/// Gives debuginfod time limits unless the user has. Call before any thread starts.
void limit_debuginfod();

}  // namespace candor
