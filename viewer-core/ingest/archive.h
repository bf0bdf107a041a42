// A whole result in one file, with the function names that its ranks share kept once. docs/format.md has
// the layout.
#pragma once

#include <map>

#include "viewer-core/ingest/result_files.h"

namespace candor {

/// Throws if the file is no archive, or has a newer format.
std::shared_ptr<const ResultFiles> open_archive(const std::string& path);

/// Copies `result` as it is, with any damage, and adds `more_files` by name. Returns the archive's size.
uint64_t write_archive(const std::string& result, const std::map<std::string, std::string>& more_files,
                       const std::string& path);

}  // namespace candor
