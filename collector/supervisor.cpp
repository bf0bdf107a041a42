#include "collector/supervisor.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

namespace candor {
namespace {

// The other end of a pipe needs a moment to notice that the target has gone.
constexpr Nanos kSettleTime = 200 * kMillisecond;
constexpr Nanos kBusyWhileSettling = 20 * kMillisecond;

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return name ? fmt::format("SIG{}", name) : fmt::format("signal {}", number);
}

bool is_busy(const ProcessStatus& process, const std::vector<ProcessStatus>& earlier) {
  const auto before = std::ranges::find(earlier, process.pid, &ProcessStatus::pid);
  const Nanos used = process.cpu - (before == earlier.end() ? 0 : before->cpu);
  return used >= kBusyWhileSettling ||
         (process.state == 'R' && before != earlier.end() && before->state == 'R');
}

}  // namespace

Supervisor::Supervisor(EventLoop& loop, Target& target, const Signals& signals,
                       const CollectSettings& settings, Ledger& ledger, Log& log, std::function<void()> flush)
    : loop_(loop),
      target_(target),
      settings_(settings),
      ledger_(ledger),
      log_(log),
      flush_(std::move(flush)) {
  const auto read_signals = [this, &signals] {
    while (const auto signal = signals.next()) on_signal(*signal);
    return true;
  };
  loop.watch(signals.descriptor(), read_signals);
  // A signal to the whole process group can end the target before our own copy of it has been read.
  loop.watch(target.descriptor(), [this, read_signals] { return read_signals() && read_news(); });
}

void Supervisor::record(Cause cause, uint64_t amount, std::string detail) {
  log_.say(detail);
  const Nanos time = now() - ledger_.snapshot().run.start_monotonic;
  ledger_.record({cause, amount, 0, time, time, std::move(detail)});
}

bool Supervisor::read_news() {
  while (const auto news = target_.next_news()) {
    ledger_.update([&](Manifest& manifest) {
      manifest.cpu.user = news->user;
      manifest.cpu.system = news->system;
    });
    if (news->kind == GuardianNews::Kind::target_ended) on_target_ended(news->value, news->others_alive);
    if (news->kind == GuardianNews::Kind::tree_ended) {
      loop_.stop();
      return false;
    }
  }
  return true;
}

void Supervisor::on_target_ended(int wait_status, bool others_alive) {
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  const int code = signal ? 0 : WEXITSTATUS(wait_status);
  exit_status_ = signal ? 128 + signal : code;
  ledger_.update([&](Manifest& manifest) {
    manifest.exit_code = code;
    manifest.signal = signal;
  });
  if (signal)
    record(Cause::target_failed, 0,
           fmt::format("the program was killed by {} ({})", signal_name(signal), strsignal(signal)));
  else if (code != 0)
    record(Cause::target_failed, 0, fmt::format("the program exited with status {}", code));
  if (others_alive && (settings_.leftovers != Leftovers::wait || interrupted_))
    loop_.after(kSettleTime, [this, earlier = target_.tree()] { deal_with_leftovers(earlier); });
}

void Supervisor::deal_with_leftovers(const std::vector<ProcessStatus>& earlier) {
  const std::vector<ProcessStatus> leftovers = target_.tree();
  const bool detach = settings_.leftovers == Leftovers::detach;
  if (!leftovers.empty())
    record(Cause::leftovers, leftovers.size(),
           fmt::format("{} {} leftover process{}, such as {} (pid {})", detach ? "leaving" : "killing",
                       leftovers.size(), leftovers.size() == 1 ? "" : "es", leftovers[0].name,
                       leftovers[0].pid));
  if (detach) {
    target_.release();
    return loop_.stop();
  }
  const auto busy =
      std::ranges::find_if(leftovers, [&](const auto& process) { return is_busy(process, earlier); });
  if (busy != leftovers.end())
    record(Cause::interrupted, 0, fmt::format("{} (pid {}) was still working", busy->name, busy->pid));
  target_.signal_tree(SIGTERM);
  target_.signal_tree(SIGCONT);
  kill_after_grace();
}

void Supervisor::on_signal(Signals::Received signal) {
  const bool ends = signal.asks_to_end();
  // The terminal has sent it to the target too, which may be a shell that lives on.
  if (signal.from_terminal && !exit_status_) return;
  if (ends && !std::exchange(interrupted_, true)) {
    record(Cause::interrupted, 0, fmt::format("passing on {}", signal_name(signal.number)));
    kill_after_grace();
  }
  if (ends) flush_();
  if (exit_status_)
    target_.signal_tree(signal.from_terminal ? SIGTERM : signal.number);
  else
    kill(static_cast<pid_t>(target_.pid()), signal.number);
}

void Supervisor::kill_after_grace() {
  // Killing is repeated for processes that were being forked, and given up for those that cannot be killed.
  constexpr Nanos kRetry = 50 * kMillisecond;
  constexpr Nanos kGiveUp = 5 * kSecond;
  loop_.after(settings_.grace, [this] {
    loop_.repeat([this] {
      target_.signal_tree(SIGKILL);
      return kRetry;
    });
    loop_.after(kGiveUp, [this] {
      log_.say("some processes did not end after SIGKILL");
      loop_.stop();
    });
  });
}

}  // namespace candor
