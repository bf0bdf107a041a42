// Makes a folder ready for a new recording.
#pragma once

#include <string>

#include "collector/storage/log.h"
#include "schemas/file.h"

namespace candor {

/// Creates `path`, or moves the earlier result in it to `old-N` (with `overwrite`: deletes it). Other files
/// beside an earlier result stay. Throws, having changed nothing, for a live recording or a folder that holds
/// other files and no result. Returns the new, empty manifest, which is locked for as long as it is open.
Fd claim_result_folder(const std::string& path, bool overwrite, Log& log);

/// The folder of one rank of the result in `path`. Throws if `path` holds other files and no result.
std::string rank_folder(const std::string& path, uint32_t rank);

}  // namespace candor
