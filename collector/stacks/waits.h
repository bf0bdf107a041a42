// Records where threads block. Context switches say when and for how long. A blocked thread's stack does not
// change, so it is read from the live process, and counts if the wait turns out to have lasted until then.
//
// A brief wait can end before it is read. Its time then goes into the thread's balance. A brief wait that was
// read stands for those of its length that were missed, and draws on the balance in proportion to their time.
#pragma once

#include <deque>
#include <functional>

#include "collector/stacks/locks.h"
#include "collector/stacks/python/python_stacks.h"
#include "collector/stacks/stopped_stacks.h"
#include "collector/stacks/whole_stack.h"

namespace candor {

class Waits {
 public:
  /// The time between two calls of `read_stacks` should be drawn evenly from this range.
  static constexpr Nanos kShortestReadInterval = 2 * kMillisecond;
  static constexpr Nanos kLongestReadInterval = 6 * kMillisecond;

  /// Gets each stretch of waiting, as a sample of kind `wait`.
  using Output = std::function<void(Task&, const Sample&, const WholeStack&)>;

  Waits(const Host& host, TaskTable& table, StoppedStacks& stopped, PythonStacks& python, Locks& locks,
        Output output)
      : host_(host),
        table_(table),
        stopped_(stopped),
        python_(python),
        locks_(locks),
        output_(std::move(output)) {}

  void block(Task& task, Nanos time);
  void wake(Task& task, Nanos time);
  /// For a thread that ends, or whose switches are no longer known.
  void leave(Task& task, Nanos time);

  /// Reads the stacks of threads that have blocked since the last call. Switches are known up to `drained`.
  void read_stacks(Nanos drained);
  /// Records the waits so far, so that a long one shows at the right times and survives a crash.
  void settle(Nanos time);
  void set_recording(bool recording) { recording_ = recording; }

 private:
  struct ThreadWait {
    bool blocked = false;
    Nanos began = 0;
    Nanos recorded_until = 0;
    bool queued = false;
    Nanos unread_time = 0;      // The balance: of brief waits that ended before their stack was read
    Nanos unreadable_time = 0;  // Of waits that are too brief ever to be read

    std::optional<Nanos> read_at;  // When the stack below was read, in this wait
    std::vector<Frame> frames;
    std::vector<std::shared_ptr<CodeFile>> modules;  // Keeps those of `frames` alive
    std::vector<PythonFrame> python;
    StackEnd end = StackEnd::exact;

    /// The source lags, so the thread may have woken before its stack was read.
    bool was_read_by(Nanos time) const { return read_at && *read_at <= time; }
  };

  void read_stack(Task& task, ThreadWait& wait);
  void emit(Task& task, Nanos time, Nanos length, bool with_stack);
  void emit_unread_time(Task& task, Nanos time);

  const Host& host_;
  TaskTable& table_;
  StoppedStacks& stopped_;
  PythonStacks& python_;
  Locks& locks_;
  Output output_;
  PerTask<ThreadWait> waits_;
  bool recording_ = true;
  Nanos latency_ = 0;  // The recent mean of how long a wait must go on after a drain, for its stack to count
  std::deque<uint32_t> unread_;  // Thread ids
};

}  // namespace candor
