#include "viewer-core/query/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "schemas/units.h"
#include "viewer-core/index/schema.h"
#include "viewer-core/query/matching.h"
#include "viewer-core/query/shared_wall.h"

namespace candor {
namespace {

std::string counter_columns(const Profile& profile) {
  std::string columns;
  for (size_t i = 0; i < std::min(profile.events.size(), kMaxCounters); ++i)
    columns += fmt::format(", event_{}", i);
  return columns;
}

void read_counters(const Statement& row, int first, const Profile& profile, Amounts& amounts) {
  for (size_t i = 0; i < std::min(profile.events.size(), kMaxCounters); ++i)
    amounts.counters[i] = row.integer(first + static_cast<int>(i));
}

StackEnd stack_end(int64_t id) { return static_cast<StackEnd>(checked_id(id, std::size(kStackEnds))); }

Nanos part_of(Nanos amount, double share) { return std::llround(static_cast<double>(amount) * share); }

/// The share of [start, end] that lies in [from, to].
double share_within(Nanos start, Nanos end, Nanos from, Nanos to) {
  if (end <= start) return from <= start && start <= to ? 1 : 0;
  return to_seconds(std::max<Nanos>(std::min(end, to) - std::max(start, from), 0)) / to_seconds(end - start);
}

}  // namespace

Amounts& Amounts::operator+=(const Amounts& other) {
  samples += other.samples;
  regions += other.regions;
  in_regions += other.in_regions;
  for (const auto field : {&Amounts::cpu, &Amounts::wall, &Amounts::wait, &Amounts::preempted, &Amounts::busy,
                           &Amounts::underused})
    this->*field += other.*field;
  cpu_squares += other.cpu_squares;
  for (size_t i = 0; i < counters.size(); ++i) counters[i] += other.counters[i];
  return *this;
}

Selection::Selection(const Profile& profile, Query query)
    : profile_(profile),
      query_(std::move(query)),
      from_(query_.from.value_or(0)),
      to_(std::min(query_.to.value_or(profile.end), profile.end)),
      picks_samples_(!query_.threads.empty() || !query_.processes.empty() || !query_.modules.empty() ||
                     !query_.stack_kinds.empty() || !query_.regions.empty()),
      partial_root_(&profile.leaf(checked_id(profile.meta("partial_stack"), profile.stacks.size()))) {
  if (has_time_range() && from_ >= to_)
    throw Error(fmt::format("--from {} and --to {} leave no time; the run lasts from 0 to {}",
                            format_duration(from_), format_duration(query_.to.value_or(profile.end)),
                            format_duration(profile.end)));
  choose_metric();
  choose_threads();
  if (query_.metric == "wall" && !query_.wall_by_rank &&
      std::count(recordings_.begin() + 1, recordings_.end(), true) > 1)
    shared_wall_ = std::make_shared<SharedWall>(profile_, recordings_);
  modules_ = choose(
      "--module", query_.modules, profile.modules,
      [](const std::string& pattern, const ModuleInfo& module) {
        return name_matches(pattern, module.name) || name_matches(pattern, module.path);
      },
      [](const ModuleInfo& module) { return module.is_label ? "" : module.name; });
  regions_ = choose(
      "--region", query_.regions, profile.modules,
      [](const std::string& pattern, const ModuleInfo& module) {
        return module.is_marker && name_matches(pattern, module.name);
      },
      [](const ModuleInfo& module) { return module.is_marker ? module.name : ""; });
}

void Selection::choose_metric() {
  const std::string& metric = query_.metric;
  if (metric == "wait" && std::ranges::none_of(profile_.recordings, &RecordingInfo::waits))
    throw Error("--metric wait needs a recording made with `collect --waits`");
  if (metric == "wall") time_metric_ = &Amounts::wall;
  if (metric == "wait") time_metric_ = &Amounts::wait;
  if (metric == "cpu" || metric == "wall" || metric == "wait") return;
  counter_ = std::ranges::find(profile_.events, metric) - profile_.events.begin();
  if (*counter_ < std::min(profile_.events.size(), kMaxCounters)) return;
  std::set<std::string> existing(profile_.events.begin(), profile_.events.end());
  existing.insert({"cpu", "wall", "wait"});
  refuse("--metric", metric, existing);
}

void Selection::choose_threads() {
  const auto by_number_or_name = [](const std::string& pattern, int64_t number, const std::string& name) {
    return to_number<int64_t>(pattern) == number || name_matches(pattern, name);
  };
  threads_ = choose(
      "--thread", query_.threads, profile_.threads,
      [&](const std::string& pattern, const ThreadInfo& row) {
        return by_number_or_name(pattern, row.tid, row.name);
      },
      [](const ThreadInfo& row) { return fmt::format("{} ({})", row.name, row.tid); });
  const std::vector<bool> processes = choose(
      "--process", query_.processes, profile_.processes,
      [&](const std::string& pattern, const ProcessInfo& row) {
        return by_number_or_name(pattern, row.pid, row.name);
      },
      [](const ProcessInfo& row) { return fmt::format("{} ({})", row.name, row.pid); });
  const auto in_ranks = [](const std::string& range, const auto& row) {
    return row.rank && range_holds(range, *row.rank);
  };
  const std::vector<bool> ranked =
      choose("--rank", query_.ranks, profile_.processes, in_ranks,
             [](const ProcessInfo& row) { return row.rank ? std::to_string(*row.rank) : ""; });

  recordings_.assign(profile_.recordings.size(), ranked.empty());
  for (size_t id = 1; id < ranked.size(); ++id) {
    const uint32_t recording = profile_.processes[id].recording;
    if (ranked[id]) recordings_[recording] = true;
    // One collector saw all ranks, so what it did not sample belongs to no rank.
    picks_samples_ |= ranked[id] && !profile_.recordings[recording].rank;
  }
  if (processes.empty() && ranked.empty()) return;
  threads_.resize(profile_.threads.size(), true);
  for (size_t id = 1; id < threads_.size(); ++id) {
    const uint32_t process = profile_.threads[id].process;
    threads_[id] =
        threads_[id] && (processes.empty() || processes[process]) && (ranked.empty() || ranked[process]);
  }
}

double Selection::value(const Amounts& amounts) const {
  return counter_ ? static_cast<double>(amounts.counters[*counter_]) : to_seconds(amounts.*time_metric_);
}

const FrameInfo& Selection::leaf_of(uint32_t stack) const {
  uint32_t node = stack;
  while (query_.fold_system && node != 0 && profile_.module_of(profile_.leaf(node)).is_system)
    node = profile_.stacks[node].parent;
  const auto frames = profile_.frames_at(profile_.stacks[node != 0 ? node : stack].location);
  return query_.inline_frames ? frames.front() : frames.back();
}

void Selection::stack_of(const Entry& entry, std::vector<const FrameInfo*>& frames) const {
  frames.clear();
  const bool fold = query_.fold_system && !profile_.module_of(leaf_of(entry.stack)).is_system;
  for (uint32_t node = entry.stack; node != 0; node = profile_.stacks[node].parent)
    for (const FrameInfo& frame : profile_.frames_at(profile_.stacks[node].location))
      if ((query_.inline_frames || !frame.inlined) && !(fold && profile_.module_of(frame).is_system))
        frames.push_back(&frame);
  if (kind_of(entry.end) == StackKind::partial) frames.push_back(partial_root_);
}

bool Selection::admits(uint32_t stack, StackEnd end) const {
  return (query_.stack_kinds.empty() || std::ranges::count(query_.stack_kinds, kind_of(end)) > 0) &&
         (modules_.empty() || modules_[profile_.functions[leaf_of(stack).function].module]);
}

bool Selection::in_chosen_region(uint32_t region) const {
  for (; region != 0 && !regions_.empty(); region = profile_.stacks[region].parent)
    if (regions_[profile_.functions[profile_.leaf(region).function].module]) return true;
  return regions_.empty();
}

double Selection::overlap(Nanos start, Nanos end) const {
  return has_time_range() ? share_within(start, end, from_, to_) : 1;
}

Nanos Selection::elapsed(Nanos from, Nanos to) const {
  Nanos paused = 0;
  for (const auto& [recording, loss] : profile_.losses)
    if (loss.cause == Cause::paused && recordings_[recording])
      paused += part_of(static_cast<Nanos>(loss.amount), share_within(loss.start, loss.end, from, to));
  const auto chosen = std::count(recordings_.begin() + 1, recordings_.end(), true);
  return std::max<Nanos>(to - from - paused / std::max<int64_t>(chosen, 1), 0);
}

void Selection::for_each_sample(const std::function<void(Nanos, const Entry&)>& visit) const {
  Statement row = profile_.database.prepare(
      fmt::format("SELECT thread, stack, stack_end, time_ns, cpu, busy_cores, cpu_ns, wall_ns, wait_ns, "
                  "preempted_ns, region {} "
                  "FROM samples WHERE time_ns >= {} AND time_ns - wait_ns < {}",
                  counter_columns(profile_), from_, to_ < profile_.end ? to_ : INT64_MAX));
  Entry entry;
  Amounts& amounts = entry.amounts;
  while (row.step()) {
    entry.thread = checked_id(row.integer(0), profile_.threads.size());
    if (!threads_.empty() && !threads_[entry.thread]) continue;
    entry.stack = checked_id(row.integer(1) - 1, profile_.stacks.size() - 1) + 1;
    entry.end = stack_end(row.integer(2));
    entry.region = checked_id(row.integer(10), profile_.stacks.size());
    if (!admits(entry.stack, entry.end) || !in_chosen_region(entry.region)) continue;
    const Nanos time = row.integer(3);
    const int64_t busy_cores = row.integer(5);
    entry.cpu = row.integer(4);
    entry.recording = profile_.processes[profile_.threads[entry.thread].process].recording;
    amounts.cpu = row.integer(6);
    amounts.wall = row.integer(7);
    if (shared_wall_) amounts.wall = part_of(amounts.wall, shared_wall_->factor(entry.recording, time));
    entry.busy_cores = busy_cores;
    amounts.wait = row.integer(8);
    amounts.preempted = row.integer(9);
    if (amounts.wait > 0) amounts.wait = part_of(amounts.wait, overlap(time - amounts.wait, time));
    amounts.samples = row.integer(8) == 0;
    amounts.busy = amounts.wall * busy_cores;
    amounts.underused =
        static_cast<double>(busy_cores) < profile_.recordings[entry.recording].cores ? amounts.wall : 0;
    amounts.cpu_squares = static_cast<double>(amounts.cpu) * static_cast<double>(amounts.cpu);
    read_counters(row, 11, profile_, amounts);
    visit(amounts.wait > 0 ? std::min(time, to_) : time, entry);
  }
}

void Selection::for_each_marker(bool in_order, const std::function<void(const Marker&)>& visit) const {
  // Of regions that start in one microsecond, the outer one ends later, or was named first.
  Statement row = profile_.database.prepare(
      fmt::format("SELECT kind, start_ns, end_ns, thread, name, count, value FROM marker_events WHERE end_ns "
                  ">= {} AND start_ns <= {} {}",
                  from_, to_, in_order ? "ORDER BY thread, start_ns, end_ns DESC, name" : ""));
  while (row.step()) {
    const size_t kind = checked_id(std::ranges::find(kMarkerKindNames, row.text(0)) - kMarkerKindNames,
                                   std::size(kMarkerKindNames));
    const Marker marker{static_cast<SampleKind>(kind + static_cast<size_t>(SampleKind::region)),
                        row.integer(1),
                        row.integer(2),
                        checked_id(row.integer(3), profile_.threads.size()),
                        checked_id(row.integer(4) - 1, profile_.stacks.size() - 1) + 1,
                        row.integer(5),
                        row.real(6)};
    if ((threads_.empty() || threads_[marker.thread]) && in_chosen_region(marker.name)) visit(marker);
  }
}

std::vector<Entry> Selection::stored_totals() const {
  std::vector<Entry> entries;
  Statement row = profile_.database.prepare(
      fmt::format("SELECT stack, stack_end, samples, cpu_ns, wall_ns, wait_ns, busy_core_ns, underused_ns, "
                  "cpu_squares {} FROM stack_totals",
                  counter_columns(profile_)));
  while (row.step()) {
    Entry entry{checked_id(row.integer(0) - 1, profile_.stacks.size() - 1) + 1, stack_end(row.integer(1))};
    if (!admits(entry.stack, entry.end)) continue;
    entry.amounts = {row.integer(2), row.integer(3), row.integer(4), row.integer(5), 0,
                     row.integer(6), row.integer(7), row.real(8)};
    read_counters(row, 9, profile_, entry.amounts);
    entries.push_back(entry);
  }
  return entries;
}

std::vector<Entry> Selection::totals(Split split) const {
  struct Key {
    uint32_t stack = 0, end_and_cpu = 0, thread = 0, region = 0;
    uint64_t key() const {
      return hash_mix(uint64_t{stack} << 32 | end_and_cpu, uint64_t{thread} << 32 | region);
    }
    bool operator==(const Key&) const = default;
  };
  std::vector<Entry> entries;
  if (!split.by_thread && !split.by_cpu && !split.by_region && !has_time_range() && threads_.empty() &&
      regions_.empty() && !shared_wall_) {
    entries = stored_totals();
  } else {
    Interner<Key> keys;
    for_each_sample([&](Nanos, const Entry& sample) {
      const Entry group{split.by_stack ? sample.stack : 0,
                        sample.end,
                        split.by_thread ? sample.thread : 0,
                        split.by_cpu ? sample.cpu : 0,
                        split.by_thread ? sample.recording : 0,
                        true,
                        {},
                        split.by_region ? sample.region : 0};
      const uint32_t id = keys.intern(
          {group.stack, group.cpu << 8 | static_cast<uint8_t>(group.end), group.thread, group.region});
      if (id > entries.size()) entries.push_back(group);
      entries[id - 1].amounts += sample.amounts;
    });
  }
  if (!picks_samples_) add_unsampled(entries);
  return entries;
}

void Selection::for_each_unsampled(const std::function<void(Nanos, Nanos, const Entry&)>& visit) const {
  Statement row =
      profile_.database.prepare("SELECT recording, stack, start_ns, end_ns, cpu_ns, wall_ns FROM unsampled");
  while (!picks_samples_ && row.step()) {
    const uint32_t recording = checked_id(row.integer(0), recordings_.size());
    const uint32_t stack = checked_id(row.integer(1) - 1, profile_.stacks.size() - 1) + 1;
    if (const double share = overlap(row.integer(2), row.integer(3)); recordings_[recording] && share > 0)
      visit(row.integer(2), row.integer(3),
            {.stack = stack,
             .recording = recording,
             .sampled = false,
             .amounts = {.cpu = part_of(row.integer(4), share), .wall = part_of(row.integer(5), share)}});
  }
}

/// Adds what makes CPU time sum to the kernel's total, and wall time to the elapsed time.
void Selection::add_unsampled(std::vector<Entry>& entries) const {
  const Nanos whole = elapsed();
  Nanos claimed = 0;
  for (const Entry& entry : entries) claimed += entry.amounts.wall;
  if (claimed > whole) {  // Each sample's share is an estimate, so a busy run can overshoot a little.
    const double share = to_seconds(whole) / to_seconds(claimed);
    for (Entry& entry : entries)
      for (const auto field : {&Amounts::wall, &Amounts::busy, &Amounts::underused})
        entry.amounts.*field = part_of(entry.amounts.*field, share);
  }
  Nanos unclaimed = std::max<Nanos>(whole - claimed, 0);

  for_each_unsampled([&](Nanos, Nanos, const Entry& entry) {
    if (entries.empty() || entries.back().stack != entry.stack || entries.back().recording != entry.recording)
      entries.push_back({.stack = entry.stack, .recording = entry.recording, .sampled = false});
    const Nanos wall = std::min(entry.amounts.wall, unclaimed);
    unclaimed -= wall;
    entries.back().amounts += {.cpu = entry.amounts.cpu, .wall = wall};
  });
  const uint32_t idle = checked_id(profile_.meta("idle_stack"), profile_.stacks.size());
  entries.push_back({.stack = idle, .sampled = false, .amounts = {.wall = unclaimed}});
}

}  // namespace candor
