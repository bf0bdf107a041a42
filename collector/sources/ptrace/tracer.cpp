#include "collector/sources/ptrace/tracer.h"

#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "collector/host/machine.h"
#include "collector/process/signals.h"
#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr Nanos kDetachTimeout = kSecond;
constexpr useconds_t kDetachPollMicroseconds = 200;
constexpr long kTraceOptions = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                               PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;

/// Why a thread has stopped, from its wait status.
struct StopReason {
  int signal;
  int event;  // A PTRACE_EVENT_*, or zero

  explicit StopReason(int wait_status) : signal(WSTOPSIG(wait_status)), event(wait_status >> 16) {}

  bool is_system_call() const { return signal == (SIGTRAP | 0x80); }  // See PTRACE_O_TRACESYSGOOD.
  bool is_signal_delivery() const { return event == 0 && !is_system_call(); }
  bool is_job_control() const { return event == PTRACE_EVENT_STOP && is_stop_signal(signal); }
};

std::string explain_ptrace_denial(uint32_t pid, int error) {
  const std::string start = fmt::format("ptrace is denied for process {} ({})", pid, std::strerror(error));
  const std::string tracer = status_field(pid, "TracerPid");
  if (!tracer.empty() && tracer != "0")
    return fmt::format("{}: process {} is tracing it already", start, tracer);
  const auto scope = kernel_setting("yama/ptrace_scope");
  if (scope > 0)
    return fmt::format("{}: kernel.yama.ptrace_scope is {}; launching needs at most 1, and attaching 0",
                       start, *scope);
  const bool has_seccomp_filter = status_field(getpid(), "Seccomp") == "2";
  if (has_seccomp_filter)
    return start + " by a seccomp filter; allow that call, as `docker run --cap-add SYS_PTRACE` does";
  return start + ": it belongs to another user, or is protected";
}

bool has_no_effect(uint32_t tid, int signal) {
  const bool ignored_by_default = signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG;
  if (ignored_by_default) return !catches_signal(tid, signal);
  return signal != SIGPIPE && ignores_signal(tid, signal);
}

/// Detaches from a thread if it has stopped. False if it is still to be waited for.
bool try_release(TracedThread& thread) {
  const auto tid = static_cast<pid_t>(thread.tracee.id().tid);
  int wait_status = 0;
  const pid_t waited = waitpid(tid, &wait_status, WNOHANG | __WALL);
  if (waited == 0) return false;
  const bool is_gone = waited < 0 || !WIFSTOPPED(wait_status);
  if (is_gone) return true;

  const StopReason stop(wait_status);
  thread.tracee.end_transfer();
  thread.tracee.hide_interruption(false);
  ptrace(PTRACE_DETACH, tid, nullptr, stop.is_signal_delivery() ? stop.signal : 0);
  return true;
}

}  // namespace

void TracedThread::request_stop() {
  stop_requested = ptrace(PTRACE_INTERRUPT, tracee.id().tid, nullptr, nullptr) == 0;
}

bool TracedThread::awaits_answer(const ProcessStatus& status) const {
  return status.state == 't' && !stopped_by_job_control;
}

Tracer::Tracer(const SampledProcess& process) : attached_(process.attach), started_(process.attach) {
  // A thread that is not seized yet may create more. Those that a seized one creates refuse us, being ours.
  bool found_new = true;
  while (found_new) {
    found_new = false;
    for (const uint32_t tid : threads_of(process.pid)) {
      if (threads_.contains(tid)) continue;
      const bool seized = ptrace(PTRACE_SEIZE, tid, nullptr, kTraceOptions) == 0;
      if (!seized) continue;
      add({process.pid, tid});
      found_new = true;
    }
  }
  if (threads_.empty()) throw SamplerDenied(explain_ptrace_denial(process.pid, errno));
}

TracedThread& Tracer::add(TaskId id) {
  return threads_.insert_or_assign(id.tid, TracedThread{Tracee(id)}).first->second;
}

/// We learn of a new thread by its first stop.
TracedThread& Tracer::find_or_add(uint32_t tid) {
  const auto known = threads_.find(tid);
  if (known != threads_.end()) return known->second;
  const uint32_t pid = to_number<uint32_t>(status_field(tid, "Tgid")).value_or(tid);
  return add({pid, tid});
}

void Tracer::handle_events(Listener& listener) {
  // A bounded number, so that a storm of signals leaves time for the rest of the loop.
  const size_t most_events = 2 * threads_.size() + 16;
  for (size_t handled = 0; handled <= most_events; ++handled) {
    const bool found = handle_next_event(listener);
    if (!found) return;
  }
  kill(getpid(), SIGCHLD);
}

bool Tracer::handle_next_event(Listener& listener) {
  // Peeking first lets us read a thread's final times before it is reaped.
  siginfo_t info{};
  const int peeked = waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL);
  if (peeked != 0 || info.si_pid == 0) return false;
  const auto tid = static_cast<uint32_t>(info.si_pid);
  const auto found = threads_.find(tid);
  const bool is_known = found != threads_.end();
  if (is_known && info.si_code != CLD_TRAPPED) listener.before_reaping(found->second);

  int wait_status = 0;
  const pid_t waited = waitpid(info.si_pid, &wait_status, WNOHANG | __WALL);
  if (waited <= 0) return true;
  if (WIFSTOPPED(wait_status)) {
    on_stop(find_or_add(tid), wait_status, listener);
  } else if (is_known) {
    listener.on_exit(found->second.tracee.id());
    threads_.erase(found);
  }
  return true;
}

void Tracer::on_stop(TracedThread& thread, int wait_status, Listener& listener) {
  const StopReason stop(wait_status);
  Tracee& tracee = thread.tracee;
  const bool was_requested = std::exchange(thread.stop_requested, false);  // Any stop uses up our request.
  thread.stopped_by_job_control = stop.is_job_control();
  if (stop.event == PTRACE_EVENT_EXEC) return on_exec(tracee.id().pid, listener);
  if (stop.is_system_call()) {
    tracee.on_system_call_stop();
    return tracee.resume(0);
  }

  if (was_requested) listener.on_requested_stop(thread);
  // Finishing a transfer needs us until it is done, which only a target that we launched can count on.
  const bool may_finish_transfers = !attached_;
  if (stop.is_job_control()) {
    tracee.end_transfer();
    ptrace(PTRACE_LISTEN, tracee.id().tid, nullptr, nullptr);
  } else if (stop.is_signal_delivery()) {
    tracee.end_transfer();
    // Even a signal that the program ignores interrupts a traced thread.
    tracee.hide_interruption(may_finish_transfers && has_no_effect(tracee.id().tid, stop.signal));
    tracee.resume(stop.signal);
  } else {
    if (stop.event == PTRACE_EVENT_STOP) tracee.hide_interruption(may_finish_transfers);
    tracee.resume(0);
  }
}

/// The thread that called exec now has the process's id.
void Tracer::on_exec(uint32_t pid, Listener& listener) {
  unsigned long former_tid = pid;
  ptrace(PTRACE_GETEVENTMSG, pid, nullptr, &former_tid);
  const auto former = threads_.extract(former_tid);
  TracedThread& thread = add({pid, pid});
  if (former) thread.account = former.mapped().account;
  const bool is_start = !started_;
  started_ = true;
  listener.on_exec(thread, is_start);
  thread.tracee.resume(0);
}

/// Whether the thread has a stop or an exit coming that we must answer before we go.
bool Tracer::prepare_release(TracedThread& thread) const {
  const auto status = thread.tracee.status();
  if (status && thread.awaits_answer(*status)) thread.stop_requested = true;
  if (thread.tracee.in_transfer()) thread.request_stop();
  const bool needs_reaping = !attached_ && status && status->exiting;  // Its parent cannot before we do.
  return thread.stop_requested || needs_reaping || !started_;
}

/// The kernel would detach as we exit, but would leave interrupted calls as they are.
void Tracer::detach() {
  std::vector<TracedThread*> awaited;
  for (auto& [tid, thread] : threads_) {
    const bool must_wait = prepare_release(thread);
    if (must_wait) awaited.push_back(&thread);
  }
  const Nanos deadline = now() + kDetachTimeout;
  while (!awaited.empty() && now() < deadline) {
    std::erase_if(awaited, [](TracedThread* thread) { return try_release(*thread); });
    usleep(kDetachPollMicroseconds);
  }
}

}  // namespace candor
