// Asks the debuginfod servers in DEBUGINFOD_URLS for debug files.
#pragma once

#include <string>

#include "schemas/base/file.h"

namespace candor {

/// False if there is no server, or none has it.
Fd ask_debuginfod(const std::string& build_id);

}  // namespace candor
