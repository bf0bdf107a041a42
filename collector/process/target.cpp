#include "collector/process/target.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schemas/base/error.h"

namespace candor {
namespace {

std::pair<Fd, Fd> socket_pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    throw_system_error("cannot create a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

[[noreturn]] void become_target(const std::vector<std::string>& command, const Signals& signals, int gate) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // For the case that guardian and collector are killed together
  char go = 0;
  if (recv(gate, &go, 1, 0) == 1) {
    signals.restore();
    execvp(arguments[0], arguments.data());
    const int error = errno;
    send(gate, &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(127);
}

}  // namespace

Target::Target(const std::vector<std::string>& command, const Signals& signals) {
  std::pair<Fd, Fd> news = socket_pair();
  std::pair<Fd, Fd> gate = socket_pair();
  socket_ = std::move(news.first);
  gate_ = std::move(gate.first);
  const pid_t guardian = fork();
  if (guardian < 0) throw_system_error("cannot start a process");
  if (guardian == 0) {
    socket_.reset();
    gate_.reset();
    run_guardian(news.second.get(), command, [&] { become_target(command, signals, gate.second.get()); });
  }
  guardian_ = guardian;
  news.second.reset();
  // The sentinel can report a signal before the guardian has spoken. That one is passed on in any case.
  GuardianNews started{GuardianNews::Kind::sentinel_signalled};
  while (started.kind != GuardianNews::Kind::started) started = next_news(true).value_or(started);
  if (started.value <= 0) throw_system_error("cannot start a process", -started.value);
  pid_ = started.value;
  sentinel_ = started.sentinel;
}

Target::~Target() {
  socket_.reset();
  waitpid(static_cast<pid_t>(guardian_), nullptr, 0);
}

int Target::start() {
  int error = 0;
  if (send(gate_.get(), "g", 1, MSG_NOSIGNAL) != 1) return ESRCH;
  while (recv(gate_.get(), &error, sizeof error, 0) < 0 && errno == EINTR) continue;
  gate_.reset();
  return error;
}

std::optional<GuardianNews> Target::next_news(bool wait) const {
  GuardianNews news;
  const ssize_t size = recv(socket_.get(), &news, sizeof news, wait ? 0 : MSG_DONTWAIT);
  if (size == sizeof news) return news;
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
  throw Error("the process that guards the target was killed, and the target with it");
}

bool Target::helpers_are_idle() const {
  bool idle = true;
  for (const uint32_t helper : {guardian_, sentinel_}) {
    const std::optional<ProcessStatus> status = process_status(helper);
    if (!status || !status->alive()) continue;
    // SIGSTOP has gone to the whole job, and SIGCONT only to us.
    if (status->stopped()) kill(static_cast<pid_t>(helper), SIGCONT);
    idle &= status->state == 'S';
  }
  return idle;
}

std::vector<ProcessStatus> Target::tree() const {
  std::vector<ProcessStatus> processes = descendants_of(guardian_);
  std::erase_if(processes, [&](const ProcessStatus& process) { return process.pid == sentinel_; });
  return processes;
}

void Target::signal_tree(int signal) const {
  for (const ProcessStatus& process : tree()) kill(static_cast<pid_t>(process.pid), signal);
}

void Target::ask_guardian(GuardianRequest request) const {
  send(socket_.get(), &request, sizeof request, MSG_NOSIGNAL);
}

}  // namespace candor
