// The program that is profiled, from its start to the end of its last descendant.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collector/process/guardian.h"
#include "collector/process/procfs.h"
#include "schemas/file.h"

namespace candor {

/// Takes over the collector's signals, and remembers how they were so that the target inherits that.
class Signals {
 public:
  /// Call before any thread starts. Signals that were ignored, as under nohup, stay ignored.
  Signals();
  void restore() const;

  struct Received {
    int number;
    bool from_terminal;  // Ctrl-C and the like, which the target gets by itself

    bool asks_to_end() const { return number != SIGUSR1 && number != SIGUSR2; }
  };
  int descriptor() const { return descriptor_.get(); }
  std::optional<Received> next() const;

 private:
  static constexpr int kOverridden[] = {SIGPIPE, SIGXFSZ, SIGTTOU, SIGCHLD};

  sigset_t mask_{};
  struct sigaction actions_[std::size(kOverridden)] = {};
  Fd descriptor_;
};

class Target {
 public:
  /// Creates the process, which then waits for `start`. Call before any thread starts.
  Target(const std::vector<std::string>& command, const Signals& signals);
  /// Kills whatever is left of the tree, unless it was released.
  ~Target();
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  uint32_t pid() const { return pid_; }
  /// Lets it exec. Returns zero, or the errno of the failure.
  int start();

  /// Lets it exit instead.
  void abandon() { gate_.reset(); }

  /// Readable when there is news.
  int descriptor() const { return socket_.get(); }
  /// Nothing if there is none yet. Throws if the guardian has been killed.
  std::optional<GuardianNews> next_news(bool wait = false) const;

  std::vector<ProcessStatus> tree() const { return descendants_of(guardian_); }
  void signal_tree(int signal) const { signal_descendants(guardian_, signal); }
  /// Leaves the remaining descendants to run on.
  void release() const;

 private:
  uint32_t guardian_ = 0;
  uint32_t pid_ = 0;
  Fd socket_;
  Fd gate_;  // A byte on it starts the target, which answers with errno if exec fails.
};

}  // namespace candor
