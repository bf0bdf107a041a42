// A program gets the signals under `collect` that it would get alone.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "schemas/base/text.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

enum class Address : uint8_t { group, each_process, each_process_backwards, first_process };

constexpr const char* kSamplers[] = {"perf", "ptrace"};
/// Far longer than the collector holds a signal.
constexpr Nanos kTimeForDuplicates = 400 * kMillisecond;

std::string collect_into(const std::string& dir, const std::string& options) {
  return fmt::format("{}-o {} {} -- ", collect_command(), dir, options);
}

/// `pid` and its descendants, parents first.
std::vector<int> family_of(int pid) {
  std::vector<int> family{pid};
  for (size_t next = 0; next < family.size(); ++next)
    for (const std::string& name : list_folder("/proc"))
      if (contains(contents("/proc/" + name + "/status"), fmt::format("\nPPid:\t{}\n", family[next])) &&
          name != "self" && name != "thread-self")
        family.push_back(std::stoi(name));
  return family;
}

/// count_signals as a job of its own, behind the words of `launcher`.
class CountingJob {
 public:
  CountingJob(const std::string& launcher, const std::string& arguments = "", const How& how = {})
      : process_(fmt::format("exec {}{} {} {}", launcher, program(), stop_file_, arguments), how) {
    process_.await("up");
    family_ = family_of(process_.pid());
  }

  void send(int number, Address address) {
    if (address == Address::group) return static_cast<void>(kill(-pid(), number));
    if (address == Address::first_process) return process_.signal(number);
    std::vector<int> order = family_;
    if (address == Address::each_process_backwards) std::ranges::reverse(order);
    for (const int member : order) kill(member, number);
  }
  void await(int number) { process_.await(fmt::format("got {:02}", number)); }
  int pid() const { return process_.pid(); }

  /// Ends the program, and returns its exit status and its sorted lines about signals.
  std::string finish() {
    sleep_for(kTimeForDuplicates);
    write_file(stop_file_, "");
    const Outcome outcome = process_.wait();
    std::vector<std::string_view> lines = split(outcome.out, '\n');
    std::erase_if(lines, [](std::string_view line) { return !line.starts_with("got"); });
    std::ranges::sort(lines);
    return fmt::format("status {}: {}", outcome.status, fmt::join(lines, ", "));
  }

 private:
  static const std::string& program() {
    static const std::string path = build("faults/count_signals.c");
    return path;
  }

  std::string stop_file_ = scratch("stop");
  Process process_;
  std::vector<int> family_;
};

std::string receive_every_signal(const std::string& launcher, Address address,
                                 const std::string& arguments = "") {
  CountingJob job(launcher, arguments, {users().back()});
  // While pending, these cancel each other, or merge with what the kernel tells a tracer.
  const std::vector<int> one_by_one = {SIGCHLD, SIGTSTP, SIGCONT, SIGTTIN, SIGTTOU};
  for (const int number : one_by_one) {
    job.send(number, address);
    job.await(number);
  }
  std::vector<int> others;
  for (int number = 1; number <= SIGRTMAX; ++number) {
    const bool catchable = number != SIGKILL && number != SIGSTOP && (number <= SIGSYS || number >= SIGRTMIN);
    if (catchable && std::ranges::count(one_by_one, number) == 0) others.push_back(number);
  }
  for (const int number : others) job.send(number, address);
  for (const int number : others) job.await(number);
  return job.finish();
}

TEST_CASE("every catchable signal arrives once, however it is sent") {
  need_perf_events();
  for (const Address address :
       {Address::group, Address::each_process, Address::each_process_backwards, Address::first_process}) {
    const std::string alone = receive_every_signal("", address);
    REQUIRE(std::ranges::count(alone, ',') == 29 + SIGRTMAX - SIGRTMIN);
    for (const std::string sampler : kSamplers) {
      CAPTURE(sampler);
      CAPTURE(address);
      const std::string dir = scratch("result");
      CHECK(receive_every_signal(collect_into(dir, "--grace never --sampler " + sampler), address) == alone);
      CHECK(analyze(dir).verdict != "truncated");
    }
  }
}

TEST_CASE("a target that leaves the process group still gets each signal once") {
  for (const Address address : {Address::group, Address::each_process, Address::first_process}) {
    CAPTURE(address);
    CHECK(receive_every_signal(collect_into(scratch("result"), "--grace never"), address, "leave") ==
          receive_every_signal("", address, "leave"));
  }
}

TEST_CASE("real-time signals keep their number and their values") {
  const auto receive = [](const std::string& launcher) {
    CountingJob job(launcher);
    for (const int value : {1, 2, 3}) sigqueue(job.pid(), SIGRTMIN, {.sival_int = value});
    job.await(SIGRTMIN);
    for (int i = 0; i < 5; ++i) job.send(SIGRTMIN + 1, Address::group);
    for (int i = 0; i < 2; ++i) job.send(SIGRTMIN + 1, Address::first_process);
    return job.finish();
  };
  const std::string alone = receive("");
  CHECK_HAS(alone, "value 3");
  CHECK(receive(collect_into(scratch("result"), "")) == alone);
}

TEST_CASE("a signal that was ignored at the start reaches a program that handles it") {
  CountingJob job("sh -c 'trap \"\" HUP; exec \"$@\"' sh " + collect_into(scratch("result"), "--grace 0"));
  job.send(SIGHUP, Address::first_process);
  job.await(SIGHUP);
  CHECK(job.finish() == "status 0: got 01 value 0");
}

TEST_CASE("timeout signals both ways, and the program gets one signal") {
  for (const std::string sampler : kSamplers) {
    CountingJob job("timeout 1 " + collect_into(scratch("result"), "--grace 0 --sampler " + sampler));
    job.await(SIGTERM);
    CHECK(job.finish() == "status 124: got 15 value 0, got 18 value 0");
  }
}

TEST_CASE("a signal that mpirun forwards reaches a rank once") {
  need_programs("mpirun");
  const std::string mpirun = "mpirun --allow-run-as-root --oversubscribe -np 1 ";
  const auto receive = [](const std::string& launcher) {
    CountingJob job(launcher);
    for (const int number : {SIGUSR1, SIGUSR2}) {
      job.send(number, Address::first_process);
      job.await(number);
    }
    return job.finish();
  };
  const std::string alone = receive(mpirun);
  CHECK(receive(mpirun + collect_into(scratch("result"), "")) == alone);
  CHECK(receive(collect_into(scratch("result"), "") + mpirun) == alone);
}

TEST_CASE("a checkpoint of 7 s is not cut short") {
  need_perf_events();
  struct Case {
    std::string environment, options, command;
    Address address;
    int status;
    std::string dir = scratch("result");
  };
  const std::string checkpoint = build("faults/checkpoint.c") + " 7";
  const std::string wrapped = "sh -c '" + checkpoint + "; true'";
  const std::vector<Case> cases = {{"", "--sampler perf", checkpoint, Address::group, 0},
                                   {"", "--sampler ptrace", checkpoint, Address::group, 0},
                                   {"", "", wrapped, Address::group, 128 + SIGTERM},
                                   {"", "--grace never", checkpoint, Address::first_process, 0},
                                   {"SLURM_JOB_ID=7", "", checkpoint, Address::first_process, 0}};
  std::list<Process> jobs;  // Side by side, since they mostly sleep
  for (const Case& one : cases) {
    Process& job =
        jobs.emplace_back(one.environment + " exec " + collect_into(one.dir, one.options) + one.command);
    job.await("up");
    kill(one.address == Address::group ? -job.pid() : job.pid(), SIGTERM);
  }
  for (const Case& one : cases) {
    CAPTURE(one.dir);
    const Outcome outcome = jobs.front().wait();
    jobs.pop_front();
    CHECK(outcome.status == one.status);
    CHECK_HAS(outcome.out, "saved");
    const Analysis late = analyze("top --from 5.5s " + one.dir);
    CHECK(late.warns("interrupted"));
    CHECK(late.sum("save_state", "total") > 0);
  }
}

TEST_CASE("a kill by the collector names the option, also in a Slurm job that sets it") {
  Process job("SLURM_JOB_ID=7 exec " + collect_into(scratch("result"), "--grace 200ms") +
              build("faults/checkpoint.c") + " 30");
  job.await("up");
  job.signal(SIGTERM);
  const Outcome outcome = job.wait();
  CHECK(outcome.status == 128 + SIGKILL);
  CHECK_HAS(outcome.err, "--grace never");
}

TEST_CASE("SIGKILL during a checkpoint takes the whole tree") {
  const std::string checkpoint = build("faults/checkpoint.c");
  for (const bool to_group : {true, false}) {
    Process job(fmt::format("exec {0}sh -c 'setsid {1} 30 & exec {1} 30'",
                            collect_into(scratch("result"), ""), checkpoint));
    job.await("up");
    kill(-job.pid(), SIGTERM);
    sleep_for(kTimeForDuplicates);
    kill(to_group ? -job.pid() : job.pid(), SIGKILL);
    CHECK(eventually([&] { return processes_with(checkpoint).empty(); }, 2 * kSecond));
  }
}

TEST_CASE("without a request to end, --grace never still removes what the command leaves") {
  const std::string sleeper = scratch("sleep");
  sh("cp /bin/sleep " + sleeper);
  CHECK(record("--grace never", "sh -c 'trap \"\" TERM; " + sleeper + " 100 &'").status == 0);
  CHECK(processes_with(sleeper).empty());
}

}  // namespace
}  // namespace candor::testing
