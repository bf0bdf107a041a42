// Makes a folder ready for a new recording, and knows what has become of it since.
#pragma once

#include <optional>
#include <string>

#include "collector/storage/log.h"
#include "schemas/base/file.h"

namespace candor {

/// Creates `path`, or moves the earlier result in it to `old-N` (with `overwrite`: deletes it). Other files
/// beside an earlier result stay. Throws, having changed nothing, for a live recording or a folder that holds
/// other files and no result. Returns the new, empty manifest, which is locked for as long as it is open.
Fd claim_result_folder(const std::string& path, bool overwrite, Log& log);

/// The folder of one rank of the result in `path`. Throws if `path` holds other files and no result.
std::string rank_folder(const std::string& path, uint32_t rank);

/// A path that leads to the open `file`, whatever becomes of its name.
std::string path_through(const Fd& file);

/// Keeps hold of a claimed folder, which anyone may rename or delete while the recording runs.
class HeldFolder {
 public:
  explicit HeldFolder(std::string path);

  /// A path that follows the folder when it is renamed, and never leads into another that takes its name.
  std::string handle() const;
  /// The path that it was claimed by, or its new one if it has moved. Nothing if it was deleted.
  std::optional<std::string> current_path() const;
  /// Says what has been deleted of a finished recording, which wrote files of these sizes.
  std::optional<std::string> what_was_deleted(uint64_t raw_bytes, uint64_t names_bytes) const;

 private:
  std::string path_;
  Fd folder_;
  Fd manifest_;
};

}  // namespace candor
