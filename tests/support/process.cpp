#include "tests/support/process.h"

#include <grp.h>
#include <pty.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "schemas/base/text.h"
#include "tests/workloads/faults/deny.h"

namespace candor::testing {
namespace {

constexpr uid_t kNobody = 65534;

[[noreturn]] void become(const std::string& line, const How& how) {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  if (how.prepare) how.prepare();
  const bool ready =
      how.user == User::self || geteuid() != 0 ||
      (setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0 && chdir("/") == 0);
  if (ready) execl("/bin/sh", "sh", "-c", line.c_str(), nullptr);
  _exit(99);
}

}  // namespace

std::vector<User> users() {
  return geteuid() == 0 ? std::vector{User::self, User::ordinary} : std::vector{User::ordinary};
}

double Outcome::printed(const std::string& name) const {
  const size_t at = ("\n" + out).find("\n" + name + " ");
  REQUIRE_MESSAGE(at != std::string::npos, name, " is not in: ", out, err);
  return std::atof(&out[at + name.size()]);
}

Process::Process(const std::string& line, const How& how)
    : out_path_(scratch("out")), err_path_(out_path_ + ".err") {
  write_file(out_path_ + ".command", line + "\n");
  int terminal = -1;
  const winsize size{.ws_row = 24, .ws_col = 70};
  pid_ = how.terminal ? forkpty(&terminal, nullptr, nullptr, &size) : fork();
  REQUIRE(pid_ >= 0);
  if (pid_ == 0 && !how.terminal) {
    setsid();
    dup2(Fd::open("/dev/null").get(), STDIN_FILENO);
    dup2(Fd::open(out_path_, O_WRONLY | O_CREAT | O_APPEND).get(), STDOUT_FILENO);
    dup2(Fd::open(err_path_, O_WRONLY | O_CREAT | O_APPEND).get(), STDERR_FILENO);
  }
  if (pid_ == 0) become(line, how);
  terminal_ = Fd(terminal);
  fcntl(terminal, F_SETFL, O_NONBLOCK);
  fcntl(terminal, F_SETFD, FD_CLOEXEC);
}

Process::~Process() {
  if (pid_ == 0) return;
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const { REQUIRE((pid_ != 0 && kill(pid_, number) == 0)); }

void Process::type(const std::string& keys) const {
  REQUIRE(write(terminal_.get(), keys.data(), keys.size()) > 0);
}

std::string Process::output() {
  if (!terminal_) return contents(out_path_);
  char buffer[4096];
  for (ssize_t size = 0; (size = read(terminal_.get(), buffer, sizeof buffer)) > 0;)
    from_terminal_.append(buffer, size);
  return from_terminal_;
}

std::string Process::await(const std::string& text) {
  const bool seen = eventually([&] { return contains(output(), text); });
  REQUIRE_MESSAGE(seen, text, " never came: ", output(), contents(err_path_));
  return output();
}

Outcome Process::wait() {
  int status = 0;
  rusage usage{};
  const bool ended = eventually(
      [&] {
        if (terminal_) output();
        return wait4(pid_, &status, WNOHANG, &usage) == pid_;
      },
      250 * kSecond);
  REQUIRE_MESSAGE(ended, contents(out_path_ + ".command"));
  pid_ = 0;
  const auto seconds = [](timeval time) {
    return to_seconds(time.tv_sec * kSecond + time.tv_usec * kMicrosecond);
  };
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), output(), contents(err_path_),
          seconds(usage.ru_utime) + seconds(usage.ru_stime), static_cast<size_t>(usage.ru_maxrss) * 1024};
}

Outcome run(const std::string& line, const How& how) { return Process(line, how).wait(); }

std::string sh(const std::string& line) {
  const Outcome outcome = run(line);
  REQUIRE_MESSAGE(outcome.status == 0, line, "\n", outcome.out, outcome.err);
  return outcome.out;
}

void need(const std::string& line, const std::string& reason) {
  if (run(line).status != 0) skip(reason);
}

void need_programs(const std::string& programs) {
  for (const std::string_view program : split(programs, ' '))
    need("command -v " + std::string(program), std::string(program) + " is not installed");
}

void need_root() {
  if (geteuid() != 0) skip("it needs root");
}

void sleep_for(Nanos time) { usleep(time / kMicrosecond); }

bool eventually(const std::function<bool()>& condition, Nanos within) {
  for (const Nanos deadline = now() + within; now() < deadline; sleep_for(3 * kMillisecond))
    if (condition()) return true;
  return condition();
}

std::vector<int> processes_with(const std::string& text) {
  std::vector<int> found;
  for (const std::string& name : list_folder("/proc"))
    if (const auto pid = to_number<int>(name); pid && contains(contents("/proc/" + name + "/cmdline"), text))
      found.push_back(*pid);
  return found;
}

void deny_system_call(int number, int error) {
  if (!deny(number, error)) _exit(98);
}

}  // namespace candor::testing
