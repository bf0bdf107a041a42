#include "collector/session/job_control.h"

#include <unistd.h>

#include <algorithm>

namespace candor {
namespace {

constexpr Nanos kTerminalCheckInterval = 200 * kMillisecond;
constexpr Nanos kTimeForTreeToStop = 100 * kMillisecond;

}  // namespace

JobControl::JobControl(EventLoop& loop, Target& target, std::function<void()> flush)
    : loop_(loop), target_(target), flush_(std::move(flush)), is_shell_job_(leads_terminal_job(getpid())) {
  // Only the target's own stops are reported, and it may be a descendant that reads the terminal.
  if (is_shell_job_)
    loop.repeat([this] {
      lend_terminal_if_needed();
      return kTerminalCheckInterval;
    });
}

void JobControl::on_target_stopped(int signal) {
  const bool wants_terminal = signal == SIGTTIN || signal == SIGTTOU;
  if (wants_terminal && lend_terminal_if_needed()) return target_.report_stop_over();
  if (terminal_.exists()) return stop_with_target(signal);
  // Nobody waits for a prompt, so the recording of processes that run on comes first.
  loop_.after(kTimeForTreeToStop, [this, signal] {
    if (std::ranges::all_of(target_.tree(), &ProcessStatus::stopped))
      stop_with_target(signal);
    else
      target_.report_stop_over();
  });
}

void JobControl::stop_with_target(int signal) {
  flush_();
  const std::optional<ProcessStatus> status = process_status(target_.pid());
  // The guardian continues us if the target is continued alone, or dies.
  if (status && status->stopped()) submit_to(signal);
  target_.report_stop_over();
}

bool JobControl::lend_terminal_if_needed() {
  const auto group = static_cast<pid_t>(target_.pid());
  if (!is_shell_job_ || getpgid(group) != group || !terminal_.is_ours()) return false;
  // A group that uses the terminal from the background is stopped for it.
  const bool is_waiting = std::ranges::any_of(target_.tree(), [&](const ProcessStatus& process) {
    return process.group == target_.pid() && process.stopped();
  });
  if (!is_waiting || !terminal_.lend_to(group)) return false;
  kill(-group, SIGCONT);
  return true;
}

}  // namespace candor
