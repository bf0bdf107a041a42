// The collector's own signals. All that can be caught are blocked and read from a descriptor, so that none
// ends or stops the collector before the target has had its say.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>

#include "schemas/base/file.h"

namespace candor {

struct ReceivedSignal {
  enum class Origin : uint8_t {
    process,   // kill() and its relatives
    keyboard,  // Ctrl-C, Ctrl-\ or Ctrl-Z
    kernel,    // Meant for the job: a hang-up, a resized window, an inherited alarm
    own,       // Meant for the collector: its own children, limits and broken pipes
  };

  int number = 0;
  Origin origin = Origin::process;
  uint32_t sender = 0;
  std::optional<uint64_t> value;  // From sigqueue()
};

/// Takes over the signals, and remembers how they were so that the target inherits that.
class Signals {
 public:
  /// Call before any thread starts.
  Signals();
  void restore() const;

  int descriptor() const { return descriptor_.get(); }
  std::optional<ReceivedSignal> next() const;

  /// SIGINT, SIGQUIT, SIGTERM and SIGHUP, unless they were ignored from the start, as under nohup.
  bool asks_to_end(const ReceivedSignal& signal) const;

 private:
  sigset_t inherited_mask_{};
  struct sigaction inherited_child_action_{};
  Fd descriptor_;
};

/// A descriptor from which the calling process can read every signal, all of which it blocks from now on.
Fd take_all_signals(sigset_t* old_mask = nullptr);

/// Lets a signal have its default effect on this process: it dies, or stops until it is continued.
void submit_to(int number);

/// Sends `signal` on, with its value. A negative `pid` is a process group.
void pass_on(const ReceivedSignal& signal, pid_t pid);

bool is_stop_signal(int number);
bool is_realtime_signal(int number);
std::string signal_name(int number);

}  // namespace candor
