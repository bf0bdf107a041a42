#include "collector/session/supervisor.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

namespace candor {
namespace {

using Origin = ReceivedSignal::Origin;

// The other end of a pipe needs a moment to notice that the target has gone.
constexpr Nanos kSettleTime = 200 * kMillisecond;
constexpr Nanos kBusyWhileSettling = 20 * kMillisecond;
constexpr int kSignalStatusBase = 128;

bool is_busy(const ProcessStatus& process, const std::vector<ProcessStatus>& earlier) {
  const auto before = std::ranges::find(earlier, process.pid, &ProcessStatus::pid);
  const bool seen_before = before != earlier.end();
  const Nanos used = process.cpu - (seen_before ? before->cpu : 0);
  const bool stayed_runnable = seen_before && before->state == 'R' && process.state == 'R';
  return used >= kBusyWhileSettling || stayed_runnable;
}

}  // namespace

Supervisor::Supervisor(EventLoop& loop, Target& target, const Signals& signals,
                       const CollectSettings& settings, Ledger& ledger, Log& log, Hooks hooks)
    : loop_(loop),
      target_(target),
      signals_(signals),
      settings_(settings),
      ledger_(ledger),
      log_(log),
      hooks_(std::move(hooks)),
      relay_(
          loop, target, [this] { read_input(); },
          [this](const MatchedSignal& matched) { on_signal_delivered(matched); }),
      job_control_(loop, target, hooks_.flush) {
  for (const int descriptor : {signals.descriptor(), target.descriptor()})
    loop.watch(descriptor, [this] {
      read_input();
      return !tree_has_ended_;
    });
}

void Supervisor::record(Cause cause, uint64_t amount, std::string detail) {
  log_.say(detail);
  const Nanos time = now() - ledger_.snapshot().run.start_monotonic;
  ledger_.record({cause, amount, 0, time, time, std::move(detail)});
}

void Supervisor::read_input() {
  // The signals are read after the news and handled before them. So one that ended the target, or that a
  // helper has reported, is known by then.
  std::vector<GuardianNews> all_news;
  while (!tree_has_ended_) {
    const std::optional<GuardianNews> news = target_.next_news();
    if (!news) break;
    all_news.push_back(*news);
    tree_has_ended_ = news->kind == GuardianNews::Kind::tree_ended;
  }
  bool child_changed = false;
  while (const std::optional<ReceivedSignal> signal = signals_.next()) {
    child_changed |= signal->number == SIGCHLD;
    on_signal(*signal);
  }
  if (child_changed) hooks_.child_changed();
  for (const GuardianNews& news : all_news) on_news(news);
  relay_.match();
}

void Supervisor::on_news(const GuardianNews& news) {
  using enum GuardianNews::Kind;
  if (news.kind == target_ended || news.kind == tree_ended)
    ledger_.update([&](Manifest& manifest) {
      manifest.cpu.user = news.user;
      manifest.cpu.system = news.system;
      manifest.cpu.switches = news.switches;
      manifest.cpu.peak_memory = news.peak_memory;
    });
  switch (news.kind) {
    case started: return;
    case sentinel_signalled: return relay_.add_copy(news.value, Helper::sentinel);
    case guardian_signalled: return relay_.add_copy(news.value, Helper::guardian);
    case target_stopped: return job_control_.on_target_stopped(news.value);
    case target_ended: return on_target_ended(news.value, news.others_alive);
    case tree_ended: return loop_.stop();
  }
}

void Supervisor::on_signal(const ReceivedSignal& signal) {
  if (signal.origin == Origin::own || signal.sender == target_.guardian()) return;
  const bool typed = signal.origin == Origin::keyboard;
  const bool ends = signals_.asks_to_end(signal);
  if (signal.number == SIGINT) last_interrupt_was_typed_ = typed;

  // Ctrl-C is no interruption while the target lives: it may be a shell that carries on.
  const bool interrupts = ends && (!typed || exit_status_.has_value());
  if (interrupts && !std::exchange(interrupted_, true))
    record(Cause::interrupted, 0, fmt::format("the job received {}", signal_name(signal.number)));
  if (ends || signal.number == SIGXCPU) hooks_.flush();
  if (interrupts && typed) {
    // Background processes ignore the keyboard.
    target_.signal_tree(SIGTERM);
    return kill_after(settings_.grace, SIGTERM);
  }
  relay_.hold(signal);
}

void Supervisor::on_signal_delivered(const MatchedSignal& matched) {
  if (!signals_.asks_to_end(matched.signal)) return;
  if (matched.reach != Reach::collector) {
    job_request_ = {matched, now()};
    return;
  }
  log_.say(fmt::format("passed on {}", signal_name(matched.signal.number)));
  kill_after(settings_.grace, matched.signal.number);
}

void Supervisor::on_target_ended(int wait_status, bool others_alive) {
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  const int code = signal ? 0 : WEXITSTATUS(wait_status);
  exit_status_ = signal ? kSignalStatusBase + signal : code;
  killed_by_ctrl_c_ = signal == SIGINT && (last_interrupt_was_typed_ || job_control_.target_has_terminal());
  relay_.on_target_ended();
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

/// A wrapper script dies of a signal to the job at once, while the program below it may be writing a
/// checkpoint. That one got the signal, does not ignore it, and is still alive.
bool Supervisor::is_handling_request(const ProcessStatus& process) const {
  if (!job_request_) return false;
  const ReceivedSignal& signal = job_request_->matched.signal;
  const bool target_carried_on =
      signal.origin == Origin::keyboard && exit_status_ != kSignalStatusBase + signal.number;
  const bool got_it = has_reached(job_request_->matched, process) || process.group == target_.pid();
  const bool existed = process.age >= now() - job_request_->time;
  return !target_carried_on && got_it && existed && !ignores_signal(process.pid, signal.number);
}

void Supervisor::deal_with_leftovers(const std::vector<ProcessStatus>& earlier) {
  const std::vector<ProcessStatus> leftovers = target_.tree();
  const bool detach = settings_.leftovers == Leftovers::detach;
  const auto handling =
      std::ranges::find_if(leftovers, [&](const auto& process) { return is_handling_request(process); });
  if (!detach && handling != leftovers.end()) {
    if (!std::exchange(awaiting_leftovers_, true))
      log_.say(fmt::format("waiting for {} (pid {}), which is handling {}", handling->name, handling->pid,
                           signal_name(job_request_->matched.signal.number)));
    return loop_.after(kSettleTime, [this, leftovers] { deal_with_leftovers(leftovers); });
  }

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
  // `--grace never` leaves the killing to whoever asked the job to end. If nobody has, nobody will.
  kill_after(interrupted_ ? settings_.grace : settings_.grace.value_or(kDefaultGrace), SIGTERM);
}

void Supervisor::kill_after(std::optional<Nanos> grace, int signal) {
  // Killing is repeated for processes that were being forked, and given up for those that cannot be killed.
  constexpr Nanos kRetry = 50 * kMillisecond;
  constexpr Nanos kGiveUp = 5 * kSecond;
  if (!grace || std::exchange(kill_is_planned_, true)) return;
  loop_.after(*grace, [this, grace, signal] {
    log_.say(fmt::format("sending SIGKILL, {} after {}; allow longer with --grace TIME{}",
                         format_duration(*grace), signal_name(signal),
                         interrupted_ ? " or --grace never" : ""));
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
