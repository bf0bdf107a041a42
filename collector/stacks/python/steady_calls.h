// What the reads before and after a sample say about it.
//
//   read        read     sample    read
//   --|-----------|---------*--------|--> time
//
// Calls that both reads show were probably there in between, but a thread can leave a call and come back. So
// the reads test that rule on themselves: wherever the first and third of three agree, the second should too.
// Each function has a track record for what it calls, and one for its line. A fast loop soon fails its test,
// and then nothing is claimed about it, however common one of its calls is.
#pragma once

#include <array>

#include "collector/stacks/python/call_chain.h"
#include "collector/stacks/python/track_record.h"

namespace candor::python {

struct SteadyCall {
  Call call;
  uint32_t line = 0;  // Zero unless that is steady too
};

struct SteadyCalls {
  std::vector<SteadyCall> calls;  // Outermost first
  bool is_whole = false;          // It is also steady that the last of them calls no Python function.
};

/// Of one thread.
class ReadHistory {
 public:
  void add(CallChain chain);
  /// Empty unless there are reads on both sides of `time`.
  const SteadyCalls& steady_at(Nanos time) const;
  size_t memory() const;

 private:
  struct Records {
    TrackRecord callee;
    TrackRecord line;
  };

  Records& records_of_caller(const CallChain& chain, size_t depth);
  void test_on_middle_read();
  SteadyCalls steady_between(const CallChain& before, const CallChain& after);

  std::array<CallChain, 3> reads_;                 // The oldest first
  std::array<SteadyCalls, 2> steady_;              // Between them
  std::unordered_map<uint64_t, Records> records_;  // By the serial of the code; zero for the thread itself
};

}  // namespace candor::python
