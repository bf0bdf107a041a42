// One module that the target has mapped.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "collector/host/file_thread.h"
#include "collector/host/procfs.h"
#include "collector/host/python_binary.h"
#include "schemas/elf/elf_file.h"
#include "schemas/format/trace.h"

namespace candor {

/// The file stays open, so it outlives its name.
struct OpenFile {
  std::shared_ptr<const Fd> descriptor;  // Null if it could not be opened
  uint64_t version = 0;                  // Once the descriptor's differs, it is no longer what was mapped.
  std::string member;                    // Where it is a copy of a library in a zip file
  uint64_t member_offset = 0;
  uint64_t archive_version = 0;
  bool is_local = false;  // Its status can be read without waiting for a file server.

  /// Null if it is not, or no longer, the mapped ELF file. It reads the file, so it belongs in a job.
  std::unique_ptr<ElfFile> read_headers() const;
};

/// A process that has generated code, and where it names that code.
struct JitProcess {
  uint32_t pid = 0;
  Nanos start = 0;
  std::optional<ProcessIdentity> identity;  // Once it is needed
  std::vector<FileJob<OpenFile>> dumps;
};

struct JitFiles {
  std::vector<JitProcess> processes;  // The one that runs the code, and then those that it was forked from
  FileJob<std::shared_ptr<const Fd>> temporary_folder;
  bool is_in_python = false;
};

/// The id that something has in the tables of batch number `batch`.
struct BatchId {
  uint64_t batch = 0;
  uint32_t id = 0;
};

/// Its headers are read on first use, since most mapped files are never sampled. Used by the loop thread
/// only.
class CodeFile : public std::enable_shared_from_this<CodeFile> {
 public:
  /// For code without a readable file.
  explicit CodeFile(Module module);
  /// `is_known_by_id` says that the build id is all that is known of the code that ran, as in an import.
  CodeFile(std::string path, FileJob<OpenFile> opening, bool is_known_by_id);

  /// Never reused, unlike the object's address.
  uint32_t serial() const { return serial_; }
  const FileJob<OpenFile>& opening() const { return opening_; }

  /// Finds out which module this is. False while the file system is too slow to say.
  bool identify(FileThread& files);
  /// Stands in for this until then: the same path, with file offsets for addresses.
  CodeFile& unidentified();

  /// These four hold once it has been identified.
  const Module& module() const { return module_; }
  const OpenFile& file() const { return identity_.file; }
  const std::optional<PythonBinary>& python() const { return identity_.python; }
  /// What to add to an offset in the given mapping of the file to get a module address.
  uint64_t offset_to_address(uint64_t offset, uint64_t size) const;

  BatchId interned;  // Of the module. It is here because it is needed for every frame.

  JitFiles jit;  // Of anonymous code

 private:
  struct Identity {
    OpenFile file;
    std::shared_ptr<const ElfFile> headers;
    std::string build_id;
    uint64_t content_hash = 0;
    std::optional<PythonBinary> python;
  };

  static Identity read_identity(const OpenFile& file, const std::string& path, bool is_known_by_id);

  uint32_t serial_;
  Module module_;
  FileJob<OpenFile> opening_;
  FileJob<Identity> identifying_;
  Identity identity_;
  bool identified_ = false;
  bool is_known_by_id_ = false;
  std::shared_ptr<CodeFile> unidentified_;
};

/// A place in a module.
struct CodeAddress {
  CodeFile* code = nullptr;  // Null outside every mapping
  uint64_t address = 0;

  bool operator==(const CodeAddress&) const = default;
};

}  // namespace candor
