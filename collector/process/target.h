// The program that is profiled, from its start to the end of its last descendant.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collector/host/procfs.h"
#include "collector/process/guardian.h"
#include "collector/process/signals.h"
#include "schemas/base/file.h"

namespace candor {

class Target {
 public:
  /// Creates the process, which then waits for `start`. Call before any thread starts.
  Target(const std::vector<std::string>& command, const Signals& signals);
  /// Kills whatever is left of the tree, unless it was released.
  ~Target();
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  uint32_t pid() const { return pid_; }
  uint32_t guardian() const { return guardian_; }
  /// Lets it exec. Returns zero, or the errno of the failure.
  int start();

  /// Lets it exit instead.
  void abandon() { gate_.reset(); }

  /// Readable when there is news.
  int descriptor() const { return socket_.get(); }
  /// Nothing if there is none yet. Throws if the guardian has been killed.
  std::optional<GuardianNews> next_news(bool wait = false) const;

  /// Whether the guardian and the sentinel have reported every signal that they have got.
  bool helpers_are_idle() const;
  /// The answer to the news `target_stopped`.
  void report_stop_over() const { ask_guardian(GuardianRequest::stop_is_over); }

  /// The target and its descendants.
  std::vector<ProcessStatus> tree() const;
  void signal_tree(int signal) const;
  /// Leaves the remaining descendants to run on.
  void release() const { ask_guardian(GuardianRequest::release); }

 private:
  void ask_guardian(GuardianRequest request) const;

  uint32_t guardian_ = 0;
  uint32_t sentinel_ = 0;
  uint32_t pid_ = 0;
  Fd socket_;
  Fd gate_;  // A byte on it starts the target, which answers with errno if exec fails.
};

}  // namespace candor
