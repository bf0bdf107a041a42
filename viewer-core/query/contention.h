// Finds out why threads that had work were kept off their cores.
//
// The program did it to itself where more of its threads could run than it had cores, or where a thread is
// bound to a core that others of its threads used. Otherwise something else had the core.
//
// If all threads lose the same time, the run loses that time once. Threads that wait for each other, in a
// team or as ranks, lose as much as the worst hit of them.
#pragma once

#include "viewer-core/query/selection.h"

namespace candor {

struct Contention {
  struct Part {
    Nanos preempted = 0;  // Of all threads, while they had useful work
    Nanos saving = 0;     // Elapsed time
  };

  Part own;
  Part foreign;
  // Of the host that suffers most from its own threads:
  bool bound = false;  // Binding keeps them on fewer cores than there are.
  size_t threads = 0;
  size_t cores_used = 0;
  double available_cores = 0;
};

Contention find_contention(const Selection& selection);

}  // namespace candor
