#include "viewer-core/symbols/download.h"

#include <elfutils/debuginfod.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "schemas/base/clock.h"

namespace candor {

constexpr Nanos kSlowFailure = 2 * kSecond;
constexpr int kMostSlowFailures = 3;

Fd ask_debuginfod(const std::string& build_id) {
  // A dead server would cost its time limit for every module. One that answers "not found" is alive.
  static std::atomic<int> slow_failures = 0;
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (!servers || !*servers || build_id.empty() || slow_failures >= kMostSlowFailures) return {};
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(debuginfod_begin(),
                                                                             debuginfod_end);
  if (!client) return {};
  const Nanos start = now();
  const int fd =
      debuginfod_find_debuginfo(client.get(), reinterpret_cast<const unsigned char*>(build_id.data()),
                                static_cast<int>(build_id.size()), nullptr);
  const bool is_slow_failure = fd < 0 && fd != -ENOENT && now() - start > kSlowFailure;
  if (is_slow_failure && ++slow_failures == kMostSlowFailures)
    std::fputs("analyze: the server in DEBUGINFOD_URLS is too slow; going on without it\n", stderr);
  return fd < 0 ? Fd() : Fd(fd);
}

}  // namespace candor
