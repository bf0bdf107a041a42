// Makes the collector stop and go on with the target, since the shell watches only the collector.
#pragma once

#include <functional>

#include "collector/process/target.h"
#include "collector/process/terminal.h"
#include "collector/session/event_loop.h"

namespace candor {

class JobControl {
 public:
  /// `flush` is called before the collector stops.
  JobControl(EventLoop& loop, Target& target, std::function<void()> flush);

  void on_target_stopped(int signal);
  /// Then Ctrl-C goes to the target, and the collector does not see it.
  bool target_has_terminal() const { return terminal_.is_lent(); }

 private:
  void stop_with_target(int signal);
  bool lend_terminal_if_needed();

  EventLoop& loop_;
  Target& target_;
  std::function<void()> flush_;
  Terminal terminal_;
  bool is_shell_job_;
};

}  // namespace candor
