// The files of a result, which is a folder or the one file that `analyze pack --into` makes of it.
//
// Paths are the same for both: `job.candor/rank-3/manifest.candor` is a file inside `job.candor`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schemas/base/file.h"
#include "schemas/format/metadata.h"

namespace candor {

struct StoredNames {
  KeptNames names;
  uint64_t file_bytes = 0;
};

class ResultFiles {
 public:
  virtual ~ResultFiles() = default;

  /// The folders that hold recordings. Throws if there is none.
  virtual std::vector<std::string> recordings() const = 0;
  /// False, with errno set, if it cannot be read.
  virtual Fd open(const std::string& path) const = 0;
  virtual std::vector<std::string> list(const std::string& folder) const = 0;
  virtual StoredNames names(const std::string& recording) const = 0;

  /// The first `limit` bytes.
  std::optional<std::string> read(const std::string& path, size_t limit) const;
};

/// Throws if `result` is a file of another kind.
std::shared_ptr<const ResultFiles> open_result(const std::string& result);

bool is_archive(const std::string& result);
/// Where the indexes of `result` are kept: in it, or for an archive in a folder beside it.
std::string cache_folder(const std::string& result);

}  // namespace candor
