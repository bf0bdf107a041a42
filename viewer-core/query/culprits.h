// Names the functions that keep others waiting.
//
// Every caller of a culprit has at least its blame, so the largest total says nothing. Instead, the functions
// whose total is worth reporting are the candidates, and each stack gives its blame to its innermost
// candidate.
//
// Two corrections follow. The time for which a blamed thread was kept off its core is not its code's fault.
// And where blame is blurred, a function is only blamed as far as its work is uneven over the whole run.
#pragma once

#include "viewer-core/query/parties.h"

namespace candor {

struct Culprit {
  uint32_t function = 0;   // It may be a label, such as `[blocked]`. Zero for waiting that nobody caused.
  Nanos waiting = 0;       // Of all threads
  Nanos saving = 0;        // Elapsed time
  uint32_t thread = 0;     // The one with the most blame
  double party_share = 0;  // Of the blame, that this thread's party has
  bool blurred = false;
};

/// Those that could save at least `least`. For threads, only code inside parallel regions counts.
std::vector<Culprit> find_culprits(const Selection& selection, BlameKind kind, Nanos least);

/// The elapsed time that teams lose while none of their threads is seen to work.
Nanos time_without_teamwork(const Selection& selection);

/// For each stack, the innermost function that a user could change; the innermost of all where there is none.
class OwnFunctions {
 public:
  explicit OwnFunctions(const Selection& selection)
      : selection_(selection), by_stack_(selection.profile().stacks.size()) {}

  uint32_t of(uint32_t stack);

 private:
  const Selection& selection_;
  std::vector<uint32_t> by_stack_;  // Zero until it is asked for
};

}  // namespace candor
