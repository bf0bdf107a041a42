// Opens the file behind each mapping, and shares it among the processes that map it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "collector/host/code_file.h"
#include "collector/host/host.h"

namespace candor {

class CodeFiles {
 public:
  CodeFiles(const Host& host, FileThread& thread) : host_(host), thread_(thread) {}

  /// The code of a file mapping or the vdso, or null for anonymous memory. It is the very file that
  /// was mapped, or a copy of the process's memory, or else a module of kind `unreadable`.
  std::shared_ptr<CodeFile> open(const MappingEvent& mapping);
  /// The module for all anonymous code of one process. A forked one inherits the names `of_parent`.
  std::shared_ptr<CodeFile> anonymous(uint32_t pid, Nanos process_start, CodeFile* of_parent = nullptr);
  /// Call once anonymous code has run, while its process can still be asked where the names are.
  void find_jit_files(CodeFile& anonymous);
  void add_jit_dump(CodeFile& anonymous, const CodeFile& dump);
  /// Whether the memory of `mapping` is known to hold the bytes of `code`, from `mapping.offset` on.
  bool is_copy_of(const MappingEvent& mapping, const CodeFile& code);

  /// Closes files that nothing maps. Until this is called, plain pointers to a CodeFile stay valid.
  void sweep();

  const Host& host() const { return host_; }
  FileThread& thread() { return thread_; }

 private:
  struct Entry {
    std::shared_ptr<CodeFile> code;
    int idle_sweeps = 0;
    Nanos confirmed_at = 0;  // The file was then still as it was opened, so it serves all earlier mappings.
  };

  FileJob<OpenFile> start_opening(const MappingEvent& mapping, FileJob<OpenFile> earlier);

  const Host& host_;
  FileThread& thread_;
  /// By device, inode, its generation or the offset in a zip file, and path
  std::map<std::tuple<uint64_t, uint64_t, uint64_t, std::string>, Entry> by_inode_;
  std::vector<std::shared_ptr<CodeFile>> others_;  // Anonymous, or since replaced
};

}  // namespace candor
