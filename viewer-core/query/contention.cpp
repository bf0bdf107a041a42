#include "viewer-core/query/contention.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace candor {
namespace {

constexpr double kNeverMoved = 0.99;  // Of a thread's CPU time, on one core
constexpr double kOverloaded = 1.25;  // Runnable threads for each core
constexpr double kUsedShare = 0.25;   // Of the busiest core's time
constexpr double kNotablyHit = 0.1;   // Of the worst hit thread's time

/// Preemption of useful work, in seconds.
struct Delay {
  double of_thread = 0;
  double of_run = 0;  // Divided by the threads that were runnable

  void add(const Delay& other, double share = 1) {
    of_thread += other.of_thread * share;
    of_run += other.of_run * share;
  }
};

/// Of one thread on one core
struct CoreUse {
  double cpu = 0;
  double preempted = 0;
  Delay crowded;  // While its recording had more runnable threads than cores
  Delay uncrowded;
};

struct ThreadUse {
  std::map<uint32_t, CoreUse> by_core;
  double cpu = 0;
  Delay own;
  Delay foreign;
};

struct HostUse {
  std::map<uint32_t, ThreadUse> by_thread;
  std::map<uint32_t, double> cpu_by_core;
  double useful = 0;
  double spinning = 0;
  double preempted = 0;
  double available_cores = 0;
  std::set<uint32_t> recordings;
};

std::map<std::string, HostUse> read_use(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::map<std::string, HostUse> hosts;
  std::vector<HostUse*> by_recording(profile.recordings.size());
  for (uint32_t id = 1; id < by_recording.size(); ++id) {
    const RecordingInfo& recording = profile.recordings[id];
    HostUse& host = hosts[recording.host];
    host.available_cores = std::max({host.available_cores, recording.available_cores, recording.cores});
    host.recordings.insert(id);
    by_recording[id] = &host;
  }
  selection.for_each_core_entry([&](const CoreEntry& entry) {
    const double cpu = to_seconds(entry.cpu);
    const double preempted = to_seconds(entry.preempted);
    HostUse& host = *by_recording[profile.process_of(entry.thread).recording];
    ThreadUse& thread = host.by_thread[entry.thread];
    CoreUse& use = thread.by_core[entry.core];
    (entry.state == CoreState::spinning ? host.spinning : host.useful) += cpu;
    host.preempted += preempted;
    host.cpu_by_core[entry.core] += cpu;
    thread.cpu += cpu;
    use.cpu += cpu;
    use.preempted += preempted;
    const Delay delay{preempted, to_seconds(entry.preempted_for_each_runnable)};
    if (entry.state == CoreState::crowded) use.crowded.add(delay);
    if (entry.state == CoreState::useful) use.uncrowded.add(delay);
  });
  return hosts;
}

/// Older results do not have the binding, but show that the thread never moved.
bool is_on_one_core(const ThreadInfo& info, const ThreadUse& thread, const CoreUse& use) {
  return info.allowed_cpus != 0 ? info.allowed_cpus == 1 : use.cpu >= kNeverMoved * thread.cpu;
}

/// Fills in each thread's `own` and `foreign`. Returns whether most of `own` is of bound threads.
bool assign_delays(const Profile& profile, HostUse& host, double elapsed) {
  // Each recording counts only its own threads as runnable.
  const double demand = (host.useful + host.spinning + host.preempted) / elapsed;
  const bool cores_are_full = host.useful + host.spinning > host.available_cores * elapsed / kOverloaded;
  const bool ranks_crowd =
      host.recordings.size() > 1 && demand > kOverloaded * host.available_cores && cores_are_full;
  double all_own = 0;
  double bound_own = 0;
  for (auto& [id, thread] : host.by_thread) {
    const ThreadInfo& info = profile.threads[id];
    bool bound = info.allowed_cpus != 0 && info.allowed_cpus < host.available_cores;
    for (const auto& [core, use] : thread.by_core) {
      double own_share = ranks_crowd ? 1 : 0;
      if (use.preempted > 0 && is_on_one_core(info, thread, use)) {
        own_share = std::min((host.cpu_by_core[core] - use.cpu) / use.preempted, 1.0);
        bound = host.available_cores > 1;
      }
      thread.own.add(use.crowded);
      thread.own.add(use.uncrowded, own_share);
      thread.foreign.add(use.uncrowded, 1 - own_share);
    }
    all_own += thread.own.of_thread;
    if (bound) bound_own += thread.own.of_thread;
  }
  return bound_own > all_own / 2;
}

bool has_unused_core(const HostUse& host) {
  double busiest = 0;
  for (const auto& [core, cpu] : host.cpu_by_core) busiest = std::max(busiest, cpu);
  const auto is_used = [&](const auto& core) { return core.second > kUsedShare * busiest; };
  return static_cast<double>(std::ranges::count_if(host.cpu_by_core, is_used)) < host.available_cores;
}

Contention::Part sum_up(const Profile& profile, const HostUse& host, Delay ThreadUse::* cause) {
  std::map<uint32_t, double> by_recording;
  double preempted = 0;
  double saving = 0;
  for (const auto& [id, thread] : host.by_thread) {
    const Delay& delay = thread.*cause;
    const ProcessInfo& process = profile.process_of(id);
    preempted += delay.of_thread;
    by_recording[process.recording] += delay.of_run;
    const bool is_awaited = profile.threads[id].team != 0 || process.rank;
    saving = std::max({saving, by_recording[process.recording], is_awaited ? delay.of_thread : 0});
  }
  return {std::llround(preempted * kSecond), std::llround(saving * kSecond)};
}

void count_sharers(const HostUse& host, Contention& contention) {
  double worst = 0;
  for (const auto& [id, thread] : host.by_thread) worst = std::max(worst, thread.own.of_thread);
  std::set<uint32_t> cores;
  contention.threads = 0;
  for (const auto& [id, thread] : host.by_thread) {
    if (thread.own.of_thread < kNotablyHit * worst) continue;
    ++contention.threads;
    for (const auto& [core, use] : thread.by_core)
      if (use.cpu > (1 - kNeverMoved) * thread.cpu) cores.insert(core);
  }
  contention.cores_used = cores.size();
  contention.available_cores = host.available_cores;
}

}  // namespace

Contention find_contention(const Selection& selection) {
  const Profile& profile = selection.profile();
  const double elapsed = to_seconds(std::max<Nanos>(selection.elapsed(), 1));
  Contention contention;
  for (auto& [name, host] : read_use(selection)) {
    const bool threads_are_bound = assign_delays(profile, host, elapsed);
    const bool bound = threads_are_bound && has_unused_core(host);
    const Contention::Part foreign = sum_up(profile, host, &ThreadUse::foreign);
    contention.foreign.preempted += foreign.preempted;
    contention.foreign.saving = std::max(contention.foreign.saving, foreign.saving);

    // Sharing costs nothing where every core is at useful work, as in `make -j8` on two.
    const double cores = std::max(host.available_cores, 1.0);
    const double spare = bound ? elapsed - host.useful / cores : host.spinning / cores;
    const Contention::Part own = sum_up(profile, host, &ThreadUse::own);
    const Nanos saving = std::min<Nanos>(own.saving, std::llround(spare * kSecond));
    contention.own.preempted += own.preempted;
    if (saving <= contention.own.saving) continue;
    contention.own.saving = saving;
    contention.bound = bound;
    count_sharers(host, contention);
  }
  return contention;
}

}  // namespace candor
