#include "collector/process/guardian.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <optional>

#include "collector/host/procfs.h"
#include "collector/process/signals.h"
#include "collector/process/terminal.h"
#include "schemas/base/file.h"
#include "schemas/base/text.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

using Kind = GuardianNews::Kind;

// A process that runs as another user cannot be killed, so the attempts have to end.
constexpr int kMaxKillRounds = 1000;
constexpr useconds_t kKillRoundMicroseconds = 5000;
constexpr int kWakeUpRetryMilliseconds = 20;
constexpr int kStoppedTargetCheckMilliseconds = 200;
constexpr size_t kMaxCommandLineBytes = size_t{1} << 22;

void tell(int socket, GuardianNews news) {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto nanos = [](timeval time) { return time.tv_sec * kSecond + time.tv_usec * kMicrosecond; };
  news.user = nanos(usage.ru_utime);
  news.system = nanos(usage.ru_stime);
  news.switches = usage.ru_nvcsw + usage.ru_nivcsw;
  news.peak_memory = usage.ru_maxrss * kKiB;
  send(socket, &news, sizeof news, MSG_NOSIGNAL);
}

[[noreturn]] void give_up(int socket) {
  tell(socket, {.kind = Kind::started, .value = -errno});
  _exit(0);
}

/// Reports the pending signals, but not those about our children or from the collector.
void report_signals(const Fd& signals, int socket, Kind kind, pid_t collector) {
  signalfd_siginfo info{};
  while (read(signals.get(), &info, sizeof info) == sizeof info) {
    const bool about_child = info.ssi_signo == SIGCHLD && info.ssi_code > 0;
    const bool from_collector = info.ssi_pid == static_cast<uint32_t>(collector);
    if (!about_child && !from_collector)
      tell(socket, {.kind = kind, .value = static_cast<int>(info.ssi_signo)});
  }
}

/// Launchers wait for their pipes to close, and the manifest's lock must end with the collector.
void close_all_but(int keep) {
  for (const std::string& name : list_folder("/proc/self/fd"))
    if (const int fd = to_number<int>(name).value_or(keep); fd != keep) close(fd);
}

/// Overwrites the collector's arguments with `candor COMMAND...`, so that `pkill -f collect` misses this
/// process, as it misses the target.
void replace_command_line(const std::vector<std::string>& command) {
  const size_t room = read_file("/proc/self/cmdline", kMaxCommandLineBytes).value_or("").size();
  if (room == 0) return;
  std::string words = "candor";
  for (const std::string& word : command) words += '\0' + word;
  words.resize(room - 1, '\0');
  words.copy(program_invocation_name, words.size());
}

[[noreturn]] void run_sentinel(int socket, pid_t collector, pid_t guardian) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != guardian) _exit(0);
  prctl(PR_SET_NAME, "candor-sentinel");
  const Fd signals = take_all_signals();
  pollfd watched{signals.get(), POLLIN, 0};
  while (true) {
    report_signals(signals, socket, Kind::sentinel_signalled, collector);
    poll(&watched, 1, -1);
  }
}

/// Like fork, but the child has no exit signal. waitpid passes over such a child unless it is given __WALL,
/// so it does not count as part of the target's tree.
pid_t fork_unwaited() { return static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0)); }

/// A traced process's death is reported to its tracer first, so its parent has to look for itself.
bool is_dead(pid_t pid) {
  return std::ranges::all_of(threads_of(pid), [](uint32_t thread) {
    const std::optional<ProcessStatus> status = process_status(thread);
    return !status || status->exiting;
  });
}

class Guardian {
 public:
  Guardian(int socket, pid_t collector, pid_t target, pid_t sentinel)
      : socket_(socket), collector_(collector), target_(target), sentinel_(sentinel) {}

  void run() {
    const Fd signals = take_all_signals();
    pollfd watched[] = {{socket_, POLLIN, 0}, {signals.get(), POLLIN, 0}};
    while (true) {
      report_signals(signals, socket_, Kind::guardian_signalled, collector_);
      const bool children_left = follow_children();
      if (!children_left && unanswered_stops_ == 0) return tell(socket_, {Kind::tree_ended});
      // The collector stops when the target does. It may not have got that far yet, so this is repeated
      // until it answers.
      const bool collector_may_be_stopped = unanswered_stops_ > 0;
      const bool wake_collector = collector_may_be_stopped && (!target_is_stopped_ || is_dead(target_));
      if (wake_collector) kill(collector_, SIGCONT);
      const int patience = wake_collector ? kWakeUpRetryMilliseconds : kStoppedTargetCheckMilliseconds;
      poll(watched, std::size(watched), collector_may_be_stopped ? patience : -1);
      if (watched[0].revents != 0 && !obey_collector()) return;
    }
  }

  void end_sentinel() const {
    if (kill(sentinel_, SIGKILL) == 0) waitpid(sentinel_, nullptr, __WALL);
  }

 private:
  /// Reaps what has ended, and reports what has become of the target. False once there is no child left.
  bool follow_children() {
    std::optional<int> end_status;
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
      if (pid != target_) continue;
      target_is_stopped_ = WIFSTOPPED(status);
      if (target_is_stopped_) {
        ++unanswered_stops_;
        tell(socket_, {.kind = Kind::target_stopped, .value = WSTOPSIG(status)});
      } else if (!WIFCONTINUED(status)) {
        end_status = status;
        target_ = 0;  // Its pid may now be reused.
      }
    }
    const bool children_left = pid == 0;
    if (end_status) tell(socket_, {Kind::target_ended, children_left, *end_status});
    return children_left;
  }

  /// False when the guardian's work is over.
  bool obey_collector() {
    GuardianRequest request{};
    const bool collector_is_alive = recv(socket_, &request, sizeof request, 0) == sizeof request;
    if (!collector_is_alive) {
      kill_tree();
      return false;
    }
    if (request == GuardianRequest::release) return false;
    --unanswered_stops_;
    return true;
  }

  void kill_tree() {
    for (int round = 0; round < kMaxKillRounds && follow_children(); ++round) {
      for (const ProcessStatus& process : descendants_of(getpid()))
        kill(static_cast<pid_t>(process.pid), SIGKILL);
      usleep(kKillRoundMicroseconds);
    }
  }

  int socket_;
  pid_t collector_;
  pid_t target_;
  pid_t sentinel_;
  bool target_is_stopped_ = false;
  int unanswered_stops_ = 0;
};

}  // namespace

void run_guardian(int socket, const std::vector<std::string>& command,
                  const std::function<void()>& become_target) {
  const pid_t collector = getppid();
  const pid_t self = getpid();
  const bool is_shell_job = leads_terminal_job(collector);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t target = fork();
  if (target == 0) become_target();
  if (target < 0) give_up(socket);

  prctl(PR_SET_NAME, "candor-guardian");  // So that `pkill collect` spares it
  replace_command_line(command);
  close_all_but(socket);
  const pid_t sentinel = fork_unwaited();
  if (sentinel == 0) run_sentinel(socket, collector, self);
  if (sentinel < 0) give_up(socket);

  // Job control works only for a group with a parent in its session. A shell's job must keep it even if the
  // target makes a group of its own; any other must not gain it through us.
  if (is_shell_job)
    setpgid(0, 0);
  else
    setsid();
  tell(socket, {.kind = Kind::started, .value = target, .sentinel = sentinel});

  Guardian guardian(socket, collector, target, sentinel);
  guardian.run();
  guardian.end_sentinel();
  _exit(0);
}

}  // namespace candor
