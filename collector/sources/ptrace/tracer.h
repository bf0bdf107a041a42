// Traces a tree of processes, so that its threads can be stopped, and otherwise run as if untraced.
//
// A seized thread stops when we ask, and also for each signal, fork, exec and job-control stop. The threads
// and processes that it creates are seized with it. Each stop is answered at once, and in one of two ways:
// the thread is resumed, with its signal if it had one; or job control has stopped it, and it stays so.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "collector/sources/ptrace/skid.h"
#include "collector/sources/ptrace/tracee.h"

namespace candor {

struct TracedThread {
  /// The sampler's account of its CPU time, which carries on across an exec.
  struct Account {
    Tracee::Times times;    // As last read
    Tracee::Times sampled;  // At its last sample
    SkidGuard skid;
  };
  /// What the sampler saw of it at the last tick.
  struct Seen {
    std::string name;
    uint16_t cpu = 0;
    std::optional<Switch> state;
    uint64_t turns = 0;
  };

  Tracee tracee;
  bool stop_requested = false;
  bool stopped_by_job_control = false;
  Account account;
  Seen seen;

  void request_stop();
  /// Whether `status` shows it in a stop that we have yet to answer.
  bool awaits_answer(const ProcessStatus& status) const;
};

/// Used by the thread that made it.
class Tracer {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// It is stopped during these two.
    virtual void on_requested_stop(TracedThread& thread) = 0;
    virtual void on_exec(TracedThread& thread, bool is_start) = 0;
    /// It has ended, but its files in /proc can still be read.
    virtual void before_reaping(TracedThread& thread) = 0;
    virtual void on_exit(TaskId task) = 0;
  };

  /// Throws SamplerDenied if no thread can be seized.
  explicit Tracer(const SampledProcess& process);
  ~Tracer() { detach(); }
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  /// Answers the stops and exits that are waiting. If it leaves some, it raises SIGCHLD.
  void handle_events(Listener& listener);

  std::map<uint32_t, TracedThread>& threads() { return threads_; }
  /// Before its exec, a target that we launch is a copy of the collector.
  bool started() const { return started_; }

 private:
  TracedThread& add(TaskId id);
  TracedThread& find_or_add(uint32_t tid);
  bool handle_next_event(Listener& listener);
  void on_stop(TracedThread& thread, int wait_status, Listener& listener);
  void on_exec(uint32_t pid, Listener& listener);
  bool prepare_release(TracedThread& thread) const;
  void detach();

  const bool attached_;
  bool started_;
  std::map<uint32_t, TracedThread> threads_;
};

}  // namespace candor
