#include "collector/process/guardian.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <optional>

#include "collector/process/procfs.h"
#include "schemas/file.h"
#include "schemas/text.h"

namespace candor {
namespace {

using Kind = GuardianNews::Kind;

// A process that runs as another user cannot be killed, so the attempts have to end.
constexpr int kMaxKillRounds = 1000;

void tell(int socket, Kind kind, int value = 0, bool others_alive = false) {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto nanos = [](timeval time) { return time.tv_sec * kSecond + time.tv_usec * kMicrosecond; };
  const GuardianNews news{kind, others_alive, value, nanos(usage.ru_utime), nanos(usage.ru_stime)};
  send(socket, &news, sizeof news, MSG_NOSIGNAL);
}

/// Launchers wait for their pipes to close, and the manifest's lock must end with the collector.
void close_all_but(int keep) {
  for (const std::string& name : list_folder("/proc/self/fd"))
    if (const int fd = to_number<int>(name).value_or(keep); fd != keep) close(fd);
}

/// Reaps what has ended, and notes the target's status. False once there is no child left.
bool reap(pid_t target, std::optional<int>& target_status) {
  while (true) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
    if (pid <= 0) return pid == 0;
    if (pid == target) target_status = status;
  }
}

void kill_tree() {
  std::optional<int> ignored;
  for (int round = 0; round < kMaxKillRounds && reap(0, ignored); ++round) {
    signal_descendants(getpid(), SIGKILL);
    usleep(5000);
  }
}

}  // namespace

void run_guardian(int socket, const std::function<void()>& become_target) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_SETMASK, &signals, nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t target = fork();
  if (target == 0) become_target();
  const int outcome = target > 0 ? target : -errno;

  prctl(PR_SET_NAME, "candor-guardian");  // So that `pkill collect` spares it
  setsid();
  close_all_but(socket);
  tell(socket, Kind::started, outcome);

  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  pollfd watched[] = {{socket, POLLIN, 0}, {signalfd(-1, &signals, SFD_NONBLOCK), POLLIN, 0}};
  for (pid_t awaited = target;; poll(watched, 2, -1)) {
    signalfd_siginfo info{};
    while (read(watched[1].fd, &info, sizeof info) > 0) continue;
    std::optional<int> status;
    const bool children = reap(awaited, status);
    if (status) {
      tell(socket, Kind::target_ended, *status, children);
      awaited = 0;  // Its pid may now be reused.
    }
    if (!children) {
      tell(socket, Kind::tree_ended);
      _exit(0);
    }
    if (watched[0].revents != 0) {
      char release = 0;
      if (recv(socket, &release, 1, 0) != 1) kill_tree();
      _exit(0);
    }
  }
}

}  // namespace candor
