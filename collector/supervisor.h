// Decides when the run is over: it follows the target's end, requests to end it, and what it leaves behind.
#pragma once

#include <functional>
#include <optional>

#include "collector/event_loop.h"
#include "collector/process/target.h"
#include "collector/settings.h"
#include "collector/storage/log.h"

namespace candor {

/// Stops the loop when nothing more is to be waited for.
class Supervisor {
 public:
  /// `flush` saves what has been recorded, in case we are killed next.
  Supervisor(EventLoop& loop, Target& target, const Signals& signals, const CollectSettings& settings,
             Ledger& ledger, Log& log, std::function<void()> flush);

  /// The target's, in the shell's convention.
  int exit_status() const { return exit_status_.value_or(kExitOwnFailure); }

 private:
  bool read_news();
  void on_target_ended(int wait_status, bool others_alive);
  void on_signal(Signals::Received signal);
  void deal_with_leftovers(const std::vector<ProcessStatus>& earlier);
  void kill_after_grace();
  void record(Cause cause, uint64_t amount, std::string detail);

  EventLoop& loop_;
  Target& target_;
  const CollectSettings& settings_;
  Ledger& ledger_;
  Log& log_;
  std::function<void()> flush_;
  std::optional<int> exit_status_;
  bool interrupted_ = false;
};

}  // namespace candor
