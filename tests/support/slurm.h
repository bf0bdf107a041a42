// A real Slurm with one node, which only the test's own processes can reach.
#pragma once

#include <list>

#include "tests/support/process.h"

namespace candor::testing {

/// Moves the test into namespaces whose only network is the loopback, and whose host is `localhost`.
/// Skips it where that is not allowed.
void leave_the_network();

/// While it exists, Slurm's commands talk to it. Skips the test where Slurm cannot run.
class PrivateSlurm {
 public:
  PrivateSlurm();

  /// Whether all jobs have ended within `time`.
  static bool becomes_idle(Nanos time = 20 * kSecond);

 private:
  std::list<Process> daemons_;
};

}  // namespace candor::testing
