#include "collector/process/signals.h"

#include <fmt/format.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <bit>
#include <cstring>

#include "schemas/base/error.h"
#include "schemas/base/text.h"

namespace candor {
namespace {

using Origin = ReceivedSignal::Origin;

Origin origin_of(const signalfd_siginfo& info) {
  const bool from_kernel = info.ssi_code > 0;
  // The kernel sends SIGPIPE and SIGXFSZ in the name of the process that wrote.
  if (!from_kernel) return info.ssi_pid == static_cast<uint32_t>(getpid()) ? Origin::own : Origin::process;
  switch (info.ssi_signo) {
    case SIGINT:
    case SIGQUIT:
    case SIGTSTP: return Origin::keyboard;
    case SIGCHLD:
    case SIGXCPU:
    case SIGVTALRM:
    case SIGPROF: return Origin::own;
    default: return Origin::kernel;
  }
}

bool is_ignored(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

Fd take_all_signals(sigset_t* old_mask) {
  // A real fault still kills: the kernel overrides the mask for it.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, old_mask);
  return Fd(signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC));
}

Signals::Signals() {
  descriptor_ = take_all_signals(&inherited_mask_);
  if (!descriptor_) throw_system_error("cannot watch for signals");
  // While SIGCHLD is ignored, the kernel discards the exit status of children.
  struct sigaction default_action{};
  default_action.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &default_action, &inherited_child_action_);
}

void Signals::restore() const {
  sigaction(SIGCHLD, &inherited_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

std::optional<ReceivedSignal> Signals::next() const {
  signalfd_siginfo info{};
  if (read(descriptor_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  ReceivedSignal signal{static_cast<int>(info.ssi_signo), origin_of(info), info.ssi_pid};
  if (info.ssi_code == SI_QUEUE) signal.value = info.ssi_ptr;
  return signal;
}

bool Signals::asks_to_end(const ReceivedSignal& signal) const {
  switch (signal.number) {
    // Shells start background jobs with SIGINT ignored, to shield them from the terminal only.
    case SIGINT: return true;
    case SIGQUIT:
    case SIGTERM:
    case SIGHUP: return !is_ignored(signal.number);
    default: return false;
  }
}

void submit_to(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  const auto inherited_action = std::signal(number, SIG_DFL);
  std::raise(number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);  // It takes effect here.
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
  std::signal(number, inherited_action);
}

void pass_on(const ReceivedSignal& signal, pid_t pid) {
  if (signal.value && pid > 0)
    sigqueue(pid, signal.number, std::bit_cast<sigval>(*signal.value));
  else
    kill(pid, signal.number);
}

bool is_stop_signal(int number) {
  return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

bool is_realtime_signal(int number) { return number >= SIGRTMIN; }

std::string signal_name(int number) {
  // sigabbrev_np needs glibc 2.32. These are signals 1 to 31, on both x86-64 and arm64.
  const std::vector<std::string_view> names = split(
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN "
      "TTOU URG XCPU XFSZ VTALRM PROF WINCH POLL PWR SYS",
      ' ');
  const bool has_name = number >= 1 && number <= std::ssize(names);
  return has_name ? fmt::format("SIG{}", names[number - 1]) : fmt::format("signal {}", number);
}

}  // namespace candor
