#include "viewer-core/query/serial.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "schemas/format/metadata.h"

namespace candor {
namespace {

constexpr Nanos kMostBuckets = 4000;
constexpr Nanos kSamplesPerBucket = 5;

// These take Amounts or Inclusive.
double parallelism(const auto& amounts) {
  return amounts.wall > 0 ? to_seconds(amounts.busy) / to_seconds(amounts.wall) : 0;
}

Nanos saving(const auto& amounts, double cores) {
  return std::max<Nanos>(
      amounts.wall - std::llround(static_cast<double>(amounts.busy) / std::max(cores, 1.0)), 0);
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

}  // namespace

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
  const std::span entries(totals.begin(), std::ranges::find(totals, false, &Entry::sampled));
  Nanos underused = 0;  // No saving can be greater.
  for (const Entry& entry : entries) underused += entry.amounts.underused;
  if (profile.meta("parallel_wall_ns") < profile.end / 50 || underused < least) return std::nullopt;
  Groups groups = group_by(selection, {Dimension::function}, entries);
  const auto saving_of = [&](const Group& group) { return saving(group.total, profile.cores); };
  std::erase_if(groups.rows, [&](const Group& group) {
    return !is_serial(group.total, profile.cores) || profile.module_of(*group.frame).is_label ||
           profile.functions[group.frame->function].role != Role::work || saving_of(group) < least;
  });
  if (groups.rows.empty()) return std::nullopt;

  // Callers save a little more than the function that does the work, and `main` saves the most of all.
  // So the pick is the innermost function that offers at least two thirds of the greatest saving.
  const Nanos most = saving_of(*std::ranges::max_element(groups.rows, {}, saving_of));
  std::map<uint32_t, const Group*> candidates;
  for (const Group& group : groups.rows)
    if (saving_of(group) >= most * 2 / 3) candidates[group.frame->function] = &group;
  std::map<uint32_t, Nanos> votes;
  std::vector<const FrameInfo*> frames;
  for (const Entry& entry : entries) {
    if (saving(entry.amounts, profile.cores) == 0) continue;
    selection.stack_of(entry, frames);
    const auto innermost = std::ranges::find_if(
        frames, [&](const FrameInfo* frame) { return candidates.contains(frame->function); });
    if (innermost != frames.end()) votes[(*innermost)->function] += saving(entry.amounts, profile.cores);
  }
  const uint32_t function =
      std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  const Group& best = *candidates[function];
  return SerialFunction{function,
                        hottest_lines(selection, entries).at(function),
                        best.self.underused,
                        best.total.underused,
                        parallelism(best.total),
                        saving_of(best)};
}

SerialCourse serial_course(const Selection& selection) {
  const Profile& profile = selection.profile();
  Amounts all;
  for (const Entry& entry : sampled_totals(selection)) all += entry.amounts;
  const Nanos length = selection.to() - selection.from();
  const Nanos step =
      std::max(length / kMostBuckets, kSamplesPerBucket * all.cpu / std::max<int64_t>(all.samples, 1)) + 1;

  SerialCourse course{.wall_by_busy_cores = std::vector<Nanos>(whole_cores(profile.cores) + 1)};
  std::vector<Bucket> buckets(length / step + 1);
  Nanos claimed = 0;
  selection.for_each_sample([&](Nanos time, const Entry& sample) {
    const Amounts& amounts = sample.amounts;
    if (amounts.wall <= 0) return;
    claimed += amounts.wall;
    course.wall_by_busy_cores[checked_id(amounts.busy / amounts.wall, course.wall_by_busy_cores.size())] +=
        amounts.wall;
    Bucket& bucket = buckets[std::min<size_t>((time - selection.from()) / step, buckets.size() - 1)];
    bucket.amounts += amounts;
    if (amounts.underused > 0)
      bucket.wall_by_function[selection.leaf_of(sample.stack).function] += amounts.wall;
  });
  course.wall_by_busy_cores[0] += std::max<Nanos>(selection.elapsed() - claimed, 0);

  for (size_t first = 0, end = 0; first < buckets.size(); first = end + 1) {
    Bucket phase;
    for (end = first; end < buckets.size() && is_serial(buckets[end].amounts, profile.cores); ++end)
      phase.add(buckets[end]);
    if (phase.wall_by_function.empty()) continue;
    const auto top =
        std::ranges::max_element(phase.wall_by_function, {}, [](const auto& entry) { return entry.second; });
    course.phases.push_back({selection.from() + static_cast<Nanos>(first) * step,
                             std::min(selection.from() + static_cast<Nanos>(end) * step, selection.to()),
                             top->first, parallelism(phase.amounts), saving(phase.amounts, profile.cores)});
  }
  std::ranges::stable_sort(course.phases, std::greater(), &SerialPhase::saving);
  return course;
}

}  // namespace candor
