// Samples without perf events. On each tick it asks the threads that are runnable to stop, and leaves
// the sleeping ones alone. When a thread has stopped, its stack is unwound from its live memory, and the
// sample weighs what the thread has used since its last one.
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <random>

#include "collector/host/machine.h"
#include "collector/process/signals.h"
#include "collector/sources/ptrace/skid.h"
#include "collector/sources/ptrace/tracee.h"
#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr uint64_t kDefaultPtraceRate = 125;    // A stop costs a thread up to 0.25 ms in a virtual machine.
constexpr Nanos kStalled = 500 * kMillisecond;  // Beyond the usual time between ticks
constexpr Nanos kDetachTimeout = kSecond;
constexpr int kLookingShare = 10;  // Looking at the threads takes at most this fraction of the time.
constexpr Nanos kSkidNoise = 250 * kMillisecond;  // What chance alone can misplace in a short run
constexpr int kSystemCallStop = SIGTRAP | 0x80;
constexpr long kOptions = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                          PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;

std::string explain_ptrace_denial(uint32_t pid, int error) {
  const std::string start = fmt::format("ptrace is denied for process {} ({})", pid, std::strerror(error));
  if (const std::string tracer = status_field(pid, "TracerPid"); !tracer.empty() && tracer != "0")
    return fmt::format("{}: process {} is tracing it already", start, tracer);
  if (const auto scope = kernel_setting("yama/ptrace_scope"); scope > 0)
    return fmt::format("{}: kernel.yama.ptrace_scope is {}; launching needs at most 1, and attaching 0",
                       start, *scope);
  if (status_field(getpid(), "Seccomp") == "2")
    return start + " by a seccomp filter; allow that call, as `docker run --cap-add SYS_PTRACE` does";
  return start + ": it belongs to another user, or is protected";
}

class PtraceSampler final : public Source {
 public:
  PtraceSampler(const SamplerSettings& settings, const SampledProcess& process)
      : period_(kSecond / static_cast<Nanos>(settings.rate.value_or(kDefaultPtraceRate))),
        attached_(process.attach),
        started_(process.attach),
        timer_(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
    if (!settings.events.empty()) throw Error("-e needs perf events, which the ptrace sampler does without");
    if (!timer_) throw_system_error("cannot set up the ptrace sampler");
    // Threads that a seized one creates are seized with it, and then refuse us.
    for (size_t known = SIZE_MAX; std::exchange(known, threads_.size()) != threads_.size();)
      for (const uint32_t tid : threads_of(process.pid))
        if (!threads_.contains(tid) && ptrace(PTRACE_SEIZE, tid, nullptr, kOptions) == 0)
          restart_clock(add({process.pid, tid}));
    if (threads_.empty()) throw SamplerDenied(explain_ptrace_denial(process.pid, errno));
    schedule(now(), period_);
  }

  ~PtraceSampler() override { detach(); }

  void describe(Run& run) const override {
    run.sampler = "ptrace";
    run.abilities = {.mappings = false, .every_thread = false};
    run.period = period_;
    run.kernel_frames = true;  // Its time is in the weight of the calling frames.
  }

  std::vector<int> descriptors() const override { return {timer_.get()}; }

  Nanos drain(EventSink& sink) override {
    // A bounded number, so that a storm of signals leaves time for the rest of the loop.
    for (size_t left = 2 * threads_.size() + 16; handle_next_event(sink); --left)
      if (left == 0) {
        kill(getpid(), SIGCHLD);
        break;
      }
    if (sampling_ && now() >= next_tick_) tick(sink);
    return now();
  }

  /// A thread is stopped meanwhile, and its next samples would be written off.
  bool has_slack() const override { return now() - next_tick_ < kStalled / 4; }

  void stop(EventSink& sink) override {
    sampling_ = false;
    if (misplaced_ > std::max(cpu_clock() / 20, kSkidNoise))
      sink.on_loss({Cause::sampling_skid, static_cast<uint64_t>(misplaced_)});
  }

  Nanos cpu_clock() override {
    for (auto& [tid, thread] : threads_) update_times(thread);
    return clock_;
  }

 private:
  struct Thread {
    Tracee tracee;
    Tracee::Times times;
    Tracee::Times sampled;  // At its last sample
    SkidGuard skid;
    std::string name;
    uint16_t cpu = 0;
    std::optional<Switch> state;
    uint64_t turns_when_blocked = 0;
    bool wanted = false;  // It has been asked to stop.
    bool listening = false;
  };

  Thread& add(TaskId id) { return threads_.insert_or_assign(id.tid, Thread{Tracee(id)}).first->second; }

  /// What the thread has used so far is not ours to account for.
  static void restart_clock(Thread& thread) {
    thread.sampled = thread.times = thread.tracee.times().value_or(thread.times);
    thread.skid.start_at(thread.tracee.status().value_or(ProcessStatus()).system_cpu);
  }

  void update_times(Thread& thread) {
    const Tracee::Times times = thread.tracee.times().value_or(thread.times);
    if (started_) clock_ += std::max<Nanos>(times.cpu - thread.times.cpu, 0);
    thread.times = times;
  }

  void schedule(Nanos time, Nanos interval) {
    next_tick_ = time + std::uniform_int_distribution<Nanos>(interval * 7 / 8, interval * 9 / 8)(jitter_);
    const itimerspec when{{}, {next_tick_ / kSecond, next_tick_ % kSecond}};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
  }

  void tick(EventSink& sink) {
    const Nanos time = now();
    const Nanos own_cpu = now(CLOCK_THREAD_CPUTIME_ID);
    if (time - next_tick_ > kStalled) write_off(time, sink);
    for (auto& [tid, thread] : threads_) {
      const auto status = started_ && !thread.wanted ? thread.tracee.status() : std::nullopt;
      if (!status || status->exiting || (status->state == 't' && !thread.listening)) continue;
      const TaskId id = thread.tracee.id();
      if (!thread.state || status->name != thread.name)
        sink.on_name(time, id, thread.name = status->name, false);
      thread.cpu = status->processor;
      thread.skid.set_system_cpu(status->system_cpu);
      const Switch state = status->state == 'R' ? Switch::in : Switch::blocked;
      if (state == Switch::blocked) update_times(thread);
      // A thread that has had a turn since we last saw it asleep is in another wait.
      if (state != thread.state ||
          (state == Switch::blocked && thread.times.turns != thread.turns_when_blocked))
        sink.on_switch(time, id, state);
      thread.state = state;
      thread.turns_when_blocked = thread.times.turns;
      if (state == Switch::in && !thread.tracee.in_transfer())
        thread.wanted = ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) == 0;
    }
    schedule(time, std::max(period_, (now(CLOCK_THREAD_CPUTIME_ID) - own_cpu) * kLookingShare));
  }

  /// We did not run for a long time. What the threads used meanwhile must not go to their next samples.
  void write_off(Nanos time, EventSink& sink) {
    Nanos cpu = 0;
    for (auto& [tid, thread] : threads_) {
      update_times(thread);
      cpu += thread.times.cpu - std::exchange(thread.sampled, thread.times).cpu;
    }
    if (cpu > kStalled / 2)
      sink.on_loss(
          {Cause::collector_stalled, static_cast<uint64_t>(cpu / period_ + 1), cpu, next_tick_, time});
  }

  void take_sample(Thread& thread, EventSink& sink) {
    if (now() - next_tick_ > kStalled) return;  // The next tick writes it off.
    update_times(thread);
    // Whole microseconds store compactly, and the rest carries over.
    const Nanos weight = (thread.times.cpu - thread.sampled.cpu) / kMicrosecond * kMicrosecond;
    RawSample sample{.time = now(), .task = thread.tracee.id(), .cpu = thread.cpu, .weight = weight};
    sample.stopped = true;
    sample.preempted = std::max<Nanos>(thread.times.preempted - thread.sampled.preempted, 0);
    if (weight <= 0 || !thread.tracee.read_registers(sample)) return;
    if (!thread.skid.admit(thread.tracee.at_system_call(), weight, misplaced_)) return;
    thread.sampled = {thread.sampled.cpu + weight, thread.times.preempted};
    sink.on_sample(sample);
  }

  bool handle_next_event(EventSink& sink) {
    // Peeking first lets us read a thread's final times before it is reaped.
    siginfo_t info{};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || info.si_pid == 0) return false;
    const auto tid = static_cast<uint32_t>(info.si_pid);
    auto found = threads_.find(tid);
    if (found != threads_.end() && info.si_code != CLD_TRAPPED) update_times(found->second);
    int status = 0;
    if (waitpid(info.si_pid, &status, WNOHANG | __WALL) <= 0) return true;
    if (WIFSTOPPED(status)) {
      on_stop(found != threads_.end()
                  ? found->second
                  : add({to_number<uint32_t>(status_field(tid, "Tgid")).value_or(tid), tid}),
              WSTOPSIG(status), status >> 16, sink);
    } else if (found != threads_.end()) {
      if (sampling_) sink.on_exit(now(), found->second.tracee.id());
      threads_.erase(found);
    }
    return true;
  }

  void on_stop(Thread& thread, int signal, int event, EventSink& sink) {
    Tracee& tracee = thread.tracee;
    const bool wanted = std::exchange(thread.wanted, false);  // Any stop uses up our request.
    thread.listening = event == PTRACE_EVENT_STOP && is_stop_signal(signal);
    if (event == PTRACE_EVENT_EXEC) return on_exec(tracee.id().pid, sink);
    if (signal == kSystemCallStop) {
      tracee.on_system_call_stop();
      return tracee.resume(0);
    }
    if (wanted && sampling_) take_sample(thread, sink);
    if (event == 0 || thread.listening) tracee.end_transfer();
    if (thread.listening) {
      ptrace(PTRACE_LISTEN, tracee.id().tid, nullptr, nullptr);
      return;
    }
    // Even a signal that the program ignores interrupts a traced thread.
    if (event == 0 || event == PTRACE_EVENT_STOP)
      tracee.hide_interruption(!attached_ && (event != 0 || ignores(tracee.id().tid, signal)));
    tracee.resume(event == 0 ? signal : 0);
  }

  static bool ignores(uint32_t tid, int signal) {
    const bool ignored_by_default = signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG;
    if (ignored_by_default) return !catches_signal(tid, signal);
    return signal != SIGPIPE && ignores_signal(tid, signal);
  }

  /// The thread that called exec now has the process's id.
  void on_exec(uint32_t pid, EventSink& sink) {
    unsigned long former = pid;
    ptrace(PTRACE_GETEVENTMSG, pid, nullptr, &former);
    const auto old = threads_.extract(former);
    Thread& thread = add({pid, pid});
    if (old)
      std::tie(thread.times, thread.sampled, thread.skid) =
          std::tie(old.mapped().times, old.mapped().sampled, old.mapped().skid);
    if (!std::exchange(started_, true)) restart_clock(thread);
    thread.name = thread_name(pid);
    if (sampling_) sink.on_name(now(), {pid, pid}, thread.name, true);
    thread.tracee.resume(0);
  }

  /// The kernel would detach as we exit, but would leave interrupted calls as they are.
  void detach() {
    for (auto& [tid, thread] : threads_) {
      const auto status = thread.tracee.status();
      thread.wanted |= status && status->state == 't' && !thread.listening;
      if (thread.tracee.in_transfer()) thread.wanted = ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) == 0;
      if (!attached_ && status && status->exiting)
        thread.wanted = true;  // Its parent cannot reap it before we do.
    }
    std::erase_if(threads_, [&](const auto& entry) { return !entry.second.wanted && started_; });
    for (const Nanos deadline = now() + kDetachTimeout; !threads_.empty() && now() < deadline; usleep(200))
      for (auto at = threads_.begin(); at != threads_.end();)
        at = release(at->second) ? threads_.erase(at) : std::next(at);
  }

  static bool release(Thread& thread) {
    const auto tid = static_cast<pid_t>(thread.tracee.id().tid);
    int status = 0;
    const pid_t waited = waitpid(tid, &status, WNOHANG | __WALL);
    if (waited <= 0 || !WIFSTOPPED(status)) return waited != 0;
    thread.tracee.end_transfer();
    const bool is_signal = status >> 16 == 0 && WSTOPSIG(status) != kSystemCallStop;
    thread.tracee.hide_interruption(false);
    ptrace(PTRACE_DETACH, tid, nullptr, is_signal ? WSTOPSIG(status) : 0);
    return true;
  }

  Nanos period_;
  bool attached_;
  bool started_;  // Before its exec, the target is a copy of the collector.
  bool sampling_ = true;
  Fd timer_;
  std::map<uint32_t, Thread> threads_;
  Nanos next_tick_ = 0;
  Nanos clock_ = 0;
  Nanos misplaced_ = 0;
  std::minstd_rand jitter_;
};

}  // namespace

std::unique_ptr<Source> make_ptrace_sampler(const SamplerSettings& settings, const SampledProcess& process) {
  return std::make_unique<PtraceSampler>(settings, process);
}

}  // namespace candor
