// Stands in for download.cpp in the static build, since libdebuginfod cannot be linked statically.
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "viewer-core/symbols/download.h"

namespace candor {

Fd ask_debuginfod(const std::string& /*build_id*/) {
  static std::atomic_flag has_said_so;
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (servers && *servers && !has_said_so.test_and_set())
    std::fputs("analyze: this static build downloads nothing from DEBUGINFOD_URLS; use --symbol-path\n",
               stderr);
  return {};
}

}  // namespace candor
