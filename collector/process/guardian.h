// The small process between the collector and the target.
//
//   collect <--socket--> guardian --fork--> target --> its descendants
//
// It is a subreaper, so every orphan of the tree becomes its child. When the socket closes because the
// collector has died, it kills them all. It leaves the collector's session once the target exists, so
// that a signal to the whole process group misses it.
#pragma once

#include <cstdint>
#include <functional>

#include "schemas/clock.h"

namespace candor {

/// One datagram from the guardian.
struct GuardianNews {
  enum class Kind : uint8_t {
    started,       // `value` is the target's pid, or minus errno.
    target_ended,  // `value` is its wait status.
    tree_ended,    // No descendant is left.
  };
  Kind kind = Kind::started;
  bool others_alive = false;
  int value = 0;
  Nanos user = 0;  // CPU time of every process reaped so far
  Nanos system = 0;
};

/// Becomes the guardian. `become_target` runs in its child, and must not return. Any byte from
/// `socket` makes the guardian exit and leave the tree alone.
[[noreturn]] void run_guardian(int socket, const std::function<void()>& become_target);

}  // namespace candor
