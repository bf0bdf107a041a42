#include "collector/process/target.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "schemas/error.h"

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

Signals::Signals() {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    // Shells start background jobs with SIGINT ignored, to shield them from the terminal only.
    if (action.sa_handler != SIG_IGN || number == SIGINT) sigaddset(&watched, number);
  }
  sigprocmask(SIG_BLOCK, &watched, &mask_);
  descriptor_ = Fd(signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!descriptor_) throw_system_error("cannot watch for signals");
  for (size_t i = 0; i < std::size(kOverridden); ++i) {
    struct sigaction action{};
    action.sa_handler = kOverridden[i] == SIGCHLD ? SIG_DFL : SIG_IGN;
    sigaction(kOverridden[i], &action, &actions_[i]);
  }
}

void Signals::restore() const {
  for (size_t i = 0; i < std::size(kOverridden); ++i) sigaction(kOverridden[i], &actions_[i], nullptr);
  sigprocmask(SIG_SETMASK, &mask_, nullptr);
}

std::optional<Signals::Received> Signals::next() const {
  signalfd_siginfo info{};
  if (read(descriptor_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  const auto number = static_cast<int>(info.ssi_signo);
  return Received{number, info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)};
}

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
    run_guardian(news.second.get(), [&] { become_target(command, signals, gate.second.get()); });
  }
  guardian_ = guardian;
  news.second.reset();
  const int outcome = next_news(true).value_or(GuardianNews()).value;
  if (outcome <= 0) throw_system_error("cannot start a process", -outcome);
  pid_ = outcome;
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

void Target::release() const { send(socket_.get(), "r", 1, MSG_NOSIGNAL); }

}  // namespace candor
