// Decides when the run is over: it follows the target's end, requests to end it, and what it leaves behind.
#pragma once

#include <functional>
#include <optional>

#include "collector/process/target.h"
#include "collector/session/event_loop.h"
#include "collector/session/job_control.h"
#include "collector/session/settings.h"
#include "collector/session/signal_relay.h"
#include "collector/storage/log.h"

namespace candor {

/// Stops the loop when nothing more is to be waited for.
class Supervisor {
 public:
  struct Hooks {
    std::function<void()> flush;          // Saves what has been recorded, in case we are killed next
    std::function<void()> child_changed;  // A process that we trace may have stopped.
  };

  Supervisor(EventLoop& loop, Target& target, const Signals& signals, const CollectSettings& settings,
             Ledger& ledger, Log& log, Hooks hooks);

  /// The target's, in the shell's convention.
  int exit_status() const { return exit_status_.value_or(kExitOwnFailure); }
  /// Then the collector must die by SIGINT too, or a shell would go on with its loop.
  bool killed_by_ctrl_c() const { return killed_by_ctrl_c_; }

 private:
  /// A request to end that the job got from its sender, and not through us.
  struct JobRequest {
    MatchedSignal matched;
    Nanos time = 0;
  };

  void read_input();
  void on_signal(const ReceivedSignal& signal);
  void on_signal_delivered(const MatchedSignal& matched);
  void on_news(const GuardianNews& news);
  void on_target_ended(int wait_status, bool others_alive);
  bool is_handling_request(const ProcessStatus& process) const;
  void deal_with_leftovers(const std::vector<ProcessStatus>& earlier);
  void kill_after(std::optional<Nanos> grace, int signal);
  void record(Cause cause, uint64_t amount, std::string detail);

  EventLoop& loop_;
  Target& target_;
  const Signals& signals_;
  const CollectSettings& settings_;
  Ledger& ledger_;
  Log& log_;
  Hooks hooks_;
  SignalRelay relay_;
  JobControl job_control_;

  std::optional<int> exit_status_;
  std::optional<JobRequest> job_request_;
  bool interrupted_ = false;
  bool last_interrupt_was_typed_ = false;
  bool killed_by_ctrl_c_ = false;
  bool awaiting_leftovers_ = false;
  bool kill_is_planned_ = false;
  bool tree_has_ended_ = false;
};

}  // namespace candor
