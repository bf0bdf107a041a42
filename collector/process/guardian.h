// The two small processes beside the target.
//
//   collect <--socket--> guardian --+--> target --> its descendants
//       ^                           |
//       '------the same socket------+--> sentinel
//
// The guardian is a subreaper, so every orphan of the tree becomes its child. When the socket closes because
// the collector has died, it kills them all. It leaves the job's process group once the target exists, so
// that a SIGKILL to the group misses it.
//
// The sentinel stays in the group, and does nothing but report the signals that it gets. It has the target's
// parent and the target's words in its command line, so that whatever picks out the target picks it out too.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "schemas/base/clock.h"

namespace candor {

/// One datagram to the collector.
struct GuardianNews {
  enum class Kind : uint8_t {
    started,             // `value` is the target's pid, or minus errno.
    target_stopped,      // `value` is the signal. The collector must answer with `stop_is_over`.
    target_ended,        // `value` is its wait status.
    tree_ended,          // No descendant is left.
    guardian_signalled,  // `value` is the signal.
    sentinel_signalled,
  };
  Kind kind = Kind::started;
  bool others_alive = false;
  int value = 0;
  int sentinel = 0;  // Its pid, with `started`
  Nanos user = 0;    // This and the rest are the resource usage of every process reaped so far.
  Nanos system = 0;
  uint64_t switches = 0;
  uint64_t peak_memory = 0;
};

/// One datagram to the guardian.
enum class GuardianRequest : char {
  release,       // Exit, and leave the tree alone.
  stop_is_over,  // The collector has been continued, or never stopped.
};

/// Becomes the guardian. `become_target` runs in its child, and must not return.
[[noreturn]] void run_guardian(int socket, const std::vector<std::string>& command,
                               const std::function<void()>& become_target);

}  // namespace candor
