// The controlling terminal.
//
// A program that an interactive shell starts leads its job's process group, so a call to setpgid(0, 0), as
// `timeout` makes, changes nothing. Under the collector the same call makes a new group, which is in the
// background. That group is lent the terminal when it needs it.
#pragma once

#include <sys/types.h>

#include "schemas/base/file.h"

namespace candor {

/// Whether `pid` is the first process of a job that a shell has started on our terminal.
bool leads_terminal_job(pid_t pid);

class Terminal {
 public:
  Terminal();
  /// Takes the terminal back.
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  bool exists() const { return static_cast<bool>(device_); }
  bool is_ours() const;
  bool is_lent() const;
  /// False if `group` is in another session.
  bool lend_to(pid_t group);

 private:
  Fd device_;
  pid_t borrower_ = 0;
};

}  // namespace candor
