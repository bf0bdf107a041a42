// Finds the file behind a mapping, and shares it among the processes that map it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "collector/host/code_file.h"
#include "collector/host/mapping.h"

namespace candor {

class CodeFiles {
 public:
  /// The code of a file mapping or the vdso, or null for anonymous memory. It is the very file that
  /// was mapped, or a copy of the process's memory, or else a module of kind `unreadable`.
  std::shared_ptr<CodeFile> open(const MappingEvent& mapping);
  /// The module for all anonymous code of one process.
  std::shared_ptr<CodeFile> anonymous(uint32_t pid, Nanos process_start);

  /// Closes files that nothing maps, and frees idle tables beyond a budget. Until this is called,
  /// plain pointers to a CodeFile stay valid.
  void sweep();

 private:
  struct Entry {
    std::shared_ptr<CodeFile> code;
    int idle_sweeps = 0;
  };

  std::shared_ptr<CodeFile> keep(std::shared_ptr<CodeFile> code);

  std::map<std::tuple<uint64_t, uint64_t, std::string>, Entry> by_inode_;
  std::vector<std::shared_ptr<CodeFile>> others_;
  std::shared_ptr<CodeFile> vdso_;
};

/// Whether the process's memory at `address` holds the bytes of `file` at `offset`, judging by a few spots.
bool memory_matches_file(uint32_t tid, uint64_t address, uint64_t size, const Fd& file, uint64_t offset);

/// A file that holds the loaded segments of the module that `mapping` is part of.
Fd copy_loaded_image(const MappingEvent& mapping);
/// A file that holds our own vdso, which is that of every 64-bit process.
Fd copy_vdso();

}  // namespace candor
