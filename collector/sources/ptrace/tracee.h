// One traced thread, and how to hide from it that it was stopped.
//
// A stop interrupts a system call as a signal does, which the program could notice in two ways. The call
// fails with EINTR: we then make the kernel restart it. Or a transfer (a read or write) ends early: we then
// repeat the call for the rest, stop as it is entered and left, and give the program the sum of both parts.
#pragma once

#include <sys/user.h>

#include <optional>
#include <string>

#include "collector/host/procfs.h"
#include "collector/sources/source.h"
#include "schemas/base/file.h"

namespace candor {

class Tracee {
 public:
  explicit Tracee(TaskId id);
  TaskId id() const { return id_; }

  struct Times {
    Nanos cpu = 0;
    Nanos preempted = 0;
    uint64_t turns = 0;  // On a core; zero where the kernel does not count them
  };
  /// Since the thread began. Exact while it is stopped.
  std::optional<Times> times() const;
  std::optional<ProcessStatus> status() const;

  // The rest is for a thread that is stopped.

  /// False if the thread has gone.
  bool read_registers(RawSample& sample) const;
  bool at_system_call() const;
  /// Makes a system call that the stop cut short go on as if nothing had happened. With `finish_transfers`,
  /// that includes the rest of a partial write, for which we must stay attached until it is done.
  void hide_interruption(bool finish_transfers);
  /// Whether the rest of a transfer is under way, so that system call stops are wanted.
  bool in_transfer() const { return transfer_.has_value(); }
  void on_system_call_stop();
  /// Lets the program see the transfer end where it has got to, as a real signal would make it.
  void end_transfer();

  void resume(int signal) const;

 private:
  struct Transfer {
    user_regs_struct registers;  // With the result of the first part
    bool entered = false;        // The call for the rest has begun.
  };

  bool is_cut_short(const user_regs_struct& registers) const;

  TaskId id_;
  Fd stat_;
  Fd schedstat_;
  std::optional<Transfer> transfer_;
};

}  // namespace candor
