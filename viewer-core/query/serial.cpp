#include "viewer-core/query/serial.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "schemas/base/file.h"
#include "schemas/base/text.h"
#include "schemas/format/metadata.h"
#include "viewer-core/query/thread_totals.h"

namespace candor {
namespace {

constexpr Nanos kMostBuckets = 4000;
constexpr Nanos kSamplesPerBucket = 5;

// These take Amounts or Inclusive.
double parallelism(const auto& amounts) {
  return amounts.wall > 0 ? to_seconds(amounts.busy) / to_seconds(amounts.wall) : 0;
}

Nanos saving(const auto& amounts, double cores) {
  const Nanos on_all_cores = std::llround(static_cast<double>(amounts.busy) / std::max(cores, 1.0));
  return std::max<Nanos>(amounts.wall - on_all_cores, 0);
}

/// A parallel loop whose threads finish at different times stays above this.
bool is_serial(const auto& amounts, double cores) {
  return amounts.wall > 0 && cores > 1 && parallelism(amounts) <= 1 + (cores - 1) / 4;
}

std::vector<Entry> sampled_totals(const Selection& selection) {
  std::vector<Entry> entries = selection.totals();
  std::erase_if(entries, [](const Entry& entry) { return !entry.sampled; });
  return entries;
}

/// The names of the programs that a command runs itself, as opposed to those in a script that it quotes.
std::set<std::string> programs_in(std::string_view command) {
  std::set<std::string> names;
  for (const std::string_view word : split(command.substr(0, command.find('\'')), ' '))
    names.insert(base_name(std::string(word)));
  return names;
}

/// By process, the first of those that it shares its work with: the command's own program may fork helpers.
std::vector<uint32_t> families(const Profile& profile) {
  std::vector<uint32_t> first(profile.processes.size());
  std::map<std::pair<uint32_t, std::string>, uint32_t> by_name;
  const std::set<std::string> programs = programs_in(profile.recordings[1].command);
  for (uint32_t id = 1; id < first.size(); ++id) {
    const ProcessInfo& process = profile.processes[id];
    const bool may_fork = !process.rank && programs.contains(process.name);
    first[id] = may_fork ? by_name.try_emplace({process.recording, process.name}, id).first->second : id;
  }
  return first;
}

/// By process, whether it shares its work among threads or forks.
std::vector<bool> parallel_processes(const Profile& profile, const ThreadTotals& totals) {
  constexpr Nanos kLeastHelp = 20;  // The other threads do at least a twentieth.
  const std::vector<uint32_t> family_of = families(profile);
  std::vector<Nanos> by_thread(profile.threads.size());
  totals.for_each([&](const Entry& entry) { by_thread[entry.thread] += entry.amounts.cpu; });
  std::vector<Nanos> all(profile.processes.size());
  std::vector<Nanos> busiest(profile.processes.size());
  for (uint32_t thread = 1; thread < by_thread.size(); ++thread) {
    const uint32_t family = family_of[profile.threads[thread].process];
    all[family] += by_thread[thread];
    busiest[family] = std::max(busiest[family], by_thread[thread]);
  }
  std::vector<bool> parallel(all.size());
  for (size_t process = 1; process < all.size(); ++process) {
    const uint32_t family = family_of[process];
    parallel[process] = (all[family] - busiest[family]) * kLeastHelp > all[family];
  }
  return parallel;
}

/// By stack, as ThreadTotals has them.
std::vector<Entry> totals_of_parallel_processes(const Selection& selection) {
  const Profile& profile = selection.profile();
  const ThreadTotals by_thread(selection);
  const std::vector<bool> parallel = parallel_processes(profile, by_thread);
  if (std::find(parallel.begin(), parallel.end(), true) == parallel.end()) return {};
  std::vector<Entry> entries;
  Interner<SumKey> keys;
  by_thread.for_each([&](const Entry& entry) {
    if (!parallel[profile.threads[entry.thread].process]) return;
    const uint32_t id = keys.intern({{0, entry.stack, static_cast<uint32_t>(entry.end)}});
    if (id > entries.size()) entries.push_back({.stack = entry.stack, .end = entry.end});
    entries[id - 1].amounts += entry.amounts;
  });
  return entries;
}

std::vector<Entry> outside_teamwork(const Profile& profile, std::span<const Entry> entries) {
  std::vector<Entry> kept;
  for (const Entry& entry : entries)
    if (entry.sampled && !profile.is_teamwork(entry.stack)) kept.push_back(entry);
  return kept;
}

/// Leaves out what is parallel already, however badly, and the programs of one thread in a build or a job.
std::vector<Entry> possibly_serial(const Selection& selection, std::span<const Entry> totals) {
  const Profile& profile = selection.profile();
  const size_t processes = profile.processes.size() - 1;
  if (processes > 1) return outside_teamwork(profile, totals_of_parallel_processes(selection));
  return outside_teamwork(profile, totals);
}

/// By function, the frame of the line that leaves cores idle for longest.
std::map<uint32_t, const FrameInfo*> hottest_lines(const Selection& selection,
                                                   std::span<const Entry> entries) {
  Groups lines = group_by(selection, {Dimension::function, Dimension::line}, entries);
  std::ranges::stable_sort(lines.rows, std::greater(),
                           [](const Group& line) { return line.total.underused; });
  std::map<uint32_t, const FrameInfo*> hottest;
  for (const Group& line : lines.rows) hottest.emplace(line.frame->function, line.frame);
  return hottest;
}

struct Bucket {
  Amounts amounts;
  std::map<uint32_t, Nanos> wall_by_function;

  void add(const Bucket& other) {
    amounts += other.amounts;
    for (const auto& [function, wall] : other.wall_by_function) wall_by_function[function] += wall;
  }
};

uint32_t function_with_most(const std::map<uint32_t, Nanos>& time_by_function) {
  return std::ranges::max_element(time_by_function, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

/// Each stack gives its saving to the innermost candidate on it. The candidate with the most wins.
uint32_t innermost_candidate(const Selection& selection, std::span<const Entry> entries,
                             const std::map<uint32_t, const Group*>& candidates) {
  std::map<uint32_t, Nanos> votes;
  std::vector<const FrameInfo*> frames;
  for (const Entry& entry : entries) {
    const Nanos saved = saving(entry.amounts, selection.profile().cores);
    if (saved == 0) continue;
    selection.stack_of(entry, frames);
    const auto innermost = std::ranges::find_if(
        frames, [&](const FrameInfo* frame) { return candidates.contains(frame->function); });
    if (innermost != frames.end()) votes[(*innermost)->function] += saved;
  }
  return function_with_most(votes);
}

/// A phase is an unbroken run of serial buckets. The greatest saving comes first.
std::vector<SerialPhase> serial_phases(const Selection& selection, const std::vector<Bucket>& buckets,
                                       Nanos step) {
  const double cores = selection.profile().cores;
  const auto start_of = [&](size_t bucket) { return selection.from() + static_cast<Nanos>(bucket) * step; };
  std::vector<SerialPhase> phases;
  for (size_t first = 0; first < buckets.size();) {
    Bucket sum;
    size_t end = first;
    for (; end < buckets.size() && is_serial(buckets[end].amounts, cores); ++end) sum.add(buckets[end]);
    if (!sum.wall_by_function.empty())
      phases.push_back({.start = start_of(first),
                        .end = std::min(start_of(end), selection.to()),
                        .function = function_with_most(sum.wall_by_function),
                        .parallelism = parallelism(sum.amounts),
                        .saving = saving(sum.amounts, cores)});
    first = end + 1;
  }
  std::ranges::stable_sort(phases, std::greater(), &SerialPhase::saving);
  return phases;
}

}  // namespace

Selection for_parallelism(const Selection& selection) {
  Query query = selection.query();
  query.metric = "wall";
  query.wall_by_rank = true;
  query.fold_system = query.modules.empty();
  return {selection.profile(), query};
}

std::vector<SerialFunction> serial_functions(const Selection& selection) {
  const std::vector<Entry> entries = sampled_totals(selection);
  const auto lines = hottest_lines(selection, entries);
  std::vector<SerialFunction> functions;
  for (const Group& group : group_by(selection, {Dimension::function}, entries).rows)
    if (const uint32_t function = group.frame->function; group.self.underused > 0)
      functions.push_back({function, lines.at(function), group.self.underused, group.total.underused,
                           parallelism(group.self), saving(group.self, selection.profile().cores)});
  std::ranges::stable_sort(functions, std::greater(), &SerialFunction::saving);
  return functions;
}

std::optional<SerialFunction> serial_bottleneck(const Selection& selection, std::span<const Entry> totals) {
  const Profile& profile = selection.profile();
  const Nanos least = selection.elapsed() * 3 / 100;
  Nanos underused = 0;  // No saving can be greater.
  for (const Entry& entry : totals) underused += entry.amounts.underused;
  const bool hardly_parallel = profile.meta("parallel_wall_ns") < profile.end / 50;
  if (hardly_parallel || underused < least) return std::nullopt;
  const std::vector<Entry> entries = possibly_serial(selection, totals);
  Groups groups = group_by(selection, {Dimension::function}, entries);
  const auto saving_of = [&](const Group& group) {
    return std::min(saving(group.total, profile.cores), group.total.underused);
  };
  std::erase_if(groups.rows, [&](const Group& group) {
    const FunctionInfo& function = profile.functions[group.frame->function];
    const bool is_label = profile.module_of(*group.frame).is_label;
    const bool is_pythons_importer = profile.files[function.file].starts_with("<frozen ");
    const bool is_work = function.traits.role == Role::work && !is_pythons_importer &&
                         !is_language_library(profile.module_of(*group.frame).name, function.name);
    return is_label || !is_work || !is_serial(group.total, profile.cores) || saving_of(group) < least;
  });
  if (groups.rows.empty()) return std::nullopt;

  // Callers save a little more than the function that does the work, and `main` saves the most of all.
  // So the pick is the innermost function that offers at least two thirds of the greatest saving.
  const Nanos most = saving_of(*std::ranges::max_element(groups.rows, {}, saving_of));
  std::map<uint32_t, const Group*> candidates;
  for (const Group& group : groups.rows)
    if (saving_of(group) >= most * 2 / 3) candidates[group.frame->function] = &group;
  const uint32_t function = innermost_candidate(selection, entries, candidates);
  const Group& best = *candidates[function];
  // A summary has lines only for all threads together.
  const std::vector<Entry> with_lines = outside_teamwork(profile, profile.is_summary ? totals : entries);
  return SerialFunction{function,
                        hottest_lines(selection, with_lines).at(function),
                        best.self.underused,
                        best.total.underused,
                        parallelism(best.total),
                        saving_of(best)};
}

SerialTimeline serial_timeline(const Selection& selection) {
  const Profile& profile = selection.profile();
  Amounts all;
  for (const Entry& entry : sampled_totals(selection)) all += entry.amounts;
  const Nanos length = selection.to() - selection.from();
  const Nanos several_samples = kSamplesPerBucket * all.cpu / std::max<int64_t>(all.samples, 1);
  const Nanos step = std::max(length / kMostBuckets, several_samples) + 1;

  SerialTimeline timeline{.wall_by_busy_cores = std::vector<Nanos>(whole_cores(profile.cores) + 1)};
  std::vector<Bucket> buckets(length / step + 1);
  Nanos claimed = 0;
  selection.for_each_sample([&](Nanos time, const Entry& sample) {
    const Amounts& amounts = sample.amounts;
    if (amounts.wall <= 0) return;
    claimed += amounts.wall;
    const uint32_t busy_cores = checked_id(amounts.busy / amounts.wall, timeline.wall_by_busy_cores.size());
    timeline.wall_by_busy_cores[busy_cores] += amounts.wall;
    Bucket& bucket = buckets[std::min<size_t>((time - selection.from()) / step, buckets.size() - 1)];
    bucket.amounts += amounts;
    if (amounts.underused > 0)
      bucket.wall_by_function[selection.leaf_of(sample.stack).function] += amounts.wall;
  });
  timeline.wall_by_busy_cores[0] += std::max<Nanos>(selection.elapsed() - claimed, 0);

  timeline.phases = serial_phases(selection, buckets, step);
  return timeline;
}

}  // namespace candor
