#include "viewer-core/query/memory.h"

#include <algorithm>

namespace candor {
namespace {

// Readings are stored only when they have changed by a hundredth.
constexpr double kSamePeak = 1.02;

/// The kernel's figure at exit also has what a process took after its last reading, but it does not say which
/// process. Where a recording has only one, that is clear.
void add_peaks_at_exit(const Selection& selection, std::vector<MemoryCourse>& courses) {
  const Profile& profile = selection.profile();
  if (selection.has_time_range()) return;
  std::vector<size_t> processes(profile.recordings.size());
  for (const ProcessInfo& process : profile.processes) ++processes[process.recording];
  for (MemoryCourse& course : courses)
    if (const uint32_t recording = profile.processes[course.process].recording; processes[recording] == 1)
      course.peak = std::max(course.peak, profile.recordings[recording].peak_memory);
}

}  // namespace

std::vector<double> MemoryCourse::in_buckets(Nanos start, Nanos step, size_t count) const {
  std::vector<double> sizes(count);
  for (size_t i = 0; i < steps.size(); ++i) {
    const size_t first = (steps[i].time - start) / step;
    const size_t last = i + 1 < steps.size() ? (steps[i + 1].time - start) / step : count;
    for (size_t bucket = std::min(first, count - 1); bucket <= last && bucket < count; ++bucket)
      sizes[bucket] = std::max(sizes[bucket], static_cast<double>(steps[i].resident));
  }
  return sizes;
}

std::vector<MemoryCourse> memory_courses(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::vector<bool> is_chosen(profile.processes.size());
  for (uint32_t thread = 1; thread < profile.threads.size(); ++thread)
    if (selection.has_thread(thread)) is_chosen[profile.threads[thread].process] = true;

  std::vector<MemoryCourse> courses;
  uint64_t earlier_peak = 0;
  Statement row = profile.database.prepare(
      "SELECT process, time_ns, resident, peak FROM memory WHERE time_ns <= :to ORDER BY process, time_ns");
  row.with({{":to", selection.to()}});
  while (row.step()) {
    const uint32_t process = checked_id(row.integer(0), is_chosen.size());
    if (!is_chosen[process]) continue;
    if (courses.empty() || courses.back().process != process) {
      courses.push_back({process});
      earlier_peak = 0;
    }
    MemoryCourse& course = courses.back();
    const Nanos time = row.integer(1);
    const auto resident = static_cast<uint64_t>(row.integer(2));
    const auto peak = static_cast<uint64_t>(row.integer(3));
    if (time <= selection.from()) course = {process};
    // A high-water mark that has risen was reached since the reading before.
    const bool has_new_peak =
        peak > earlier_peak && time > selection.from() && (earlier_peak > 0 || selection.from() == 0);
    course.peak = std::max({course.peak, resident, has_new_peak ? peak : 0});
    course.steps.push_back({std::max(time, selection.from()), resident});
    earlier_peak = peak;
  }
  add_peaks_at_exit(selection, courses);
  std::erase_if(courses, [](const MemoryCourse& course) { return course.peak == 0; });
  std::ranges::stable_sort(courses, std::greater(), &MemoryCourse::peak);
  return courses;
}

PeakMemory peak_memory(const Selection& selection) {
  const Profile& profile = selection.profile();
  const std::vector<MemoryCourse> courses = memory_courses(selection);
  PeakMemory read = courses.empty() ? PeakMemory() : PeakMemory{courses[0].peak, courses[0].process};
  const uint64_t at_exit = std::ranges::max(profile.recordings, {}, &RecordingInfo::peak_memory).peak_memory;
  read.is_lower_bound = at_exit == 0 || (selection.is_filtered() && read.bytes < at_exit);
  if (selection.is_filtered() || at_exit <= read.bytes) return read;
  const bool is_same_process = static_cast<double>(at_exit) <= kSamePeak * static_cast<double>(read.bytes);
  return {at_exit, is_same_process ? read.process : 0};
}

}  // namespace candor
