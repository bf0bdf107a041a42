#include "viewer-core/html/course.h"

#include <fmt/format.h>

#include "schemas/base/text.h"
#include "viewer-core/query/serial.h"
#include "viewer-core/query/timeline.h"
#include "viewer-core/report/views.h"

namespace candor {
namespace {

constexpr size_t kMostRegions = 10'000;
constexpr size_t kMostPhases = 8;
constexpr size_t kLongestLabel = 200;

std::string label_json(const std::string& text) {
  return json_string(printable(text.substr(0, kLongestLabel)));
}

std::string coverage_json(const std::vector<Coverage>& buckets) {
  std::string digits;
  for (const Coverage coverage : buckets) digits += static_cast<char>('0' + static_cast<int>(coverage));
  return '"' + digits + '"';
}

std::string lanes_json(const Selection& selection, const Cube& cube) {
  const Profile& profile = selection.profile();
  const auto coverage = coverage_by_recording(selection, cube.step(), cube.buckets());
  std::vector<std::string> lanes;
  for (const Lane& lane : cube.lanes()) {
    const ThreadInfo& thread = profile.threads[lane.thread];
    const ProcessInfo& process = profile.processes[thread.process];
    const std::string group = fmt::format(
        "{}{} {}", process.rank ? fmt::format("rank {}: ", *process.rank) : "", process.name, process.pid);
    lanes.push_back(
        fmt::format(R"({{"name":{},"group":{},"process":{},"cores":{},"coverage":{}}})",
                    label_json(lane.thread != 0 ? fmt::format("{} {}", thread.name, thread.tid)
                                                : fmt::format("{} more threads", lane.threads)),
                    label_json(lane.thread != 0 ? group : "The rest"), thread.process,
                    lane.thread != 0 ? profile.recordings[process.recording].cores : profile.cores,
                    coverage_json(coverage[process.recording])));
  }
  return fmt::format(R"("lanes":[{}],"coverage":{})", fmt::join(lanes, ","), coverage_json(coverage[0]));
}

std::string regions_json(const Selection& selection, const Cube& cube, std::vector<std::string>& notes) {
  const Profile& profile = selection.profile();
  std::vector<Marker> regions;
  size_t count = 0;
  const auto keep_longest = [&] {
    std::ranges::stable_sort(regions, std::greater(),
                             [](const Marker& region) { return region.end - region.start; });
    regions.resize(std::min(regions.size(), kMostRegions));
  };
  selection.for_each_marker(false, [&](const Marker& marker) {
    if (marker.kind != SampleKind::region || cube.lane_of(marker.thread) == 0) return;
    ++count;
    regions.push_back(marker);
    if (regions.size() == 2 * kMostRegions) keep_longest();
  });
  keep_longest();
  if (count > regions.size())
    notes.push_back(fmt::format("Only the {} longest of {} regions are drawn.", regions.size(), count));
  std::vector<std::string> rows;
  rows.reserve(regions.size());
  for (const Marker& region : regions)
    rows.push_back(fmt::format(R"({{"lane":{},"start":{},"end":{},"name":{}}})", cube.lane_of(region.thread),
                               region.start, region.end, label_json(profile.name_of(region.name))));
  return fmt::format(R"("regions":[{}])", fmt::join(rows, ","));
}

std::string serial_json(const Selection& selection) {
  Report scratch(selection);
  const std::string bottleneck = note_bottleneck(selection, scratch);
  std::vector<std::string> phases;
  if (selection.profile().meta("parallel_wall_ns") > 0)
    for (const SerialPhase& phase : serial_course(for_parallelism(selection)).phases)
      if (phases.size() < kMostPhases && phase.saving > selection.elapsed() / 1000)
        phases.push_back(fmt::format(R"({{"start":{},"end":{},"name":{}}})", phase.start, phase.end,
                                     label_json(selection.profile().functions[phase.function].name)));
  return fmt::format(R"("bottleneck":{},"phases":[{}])", json_string(printable(bottleneck)),
                     fmt::join(phases, ","));
}

}  // namespace

std::string course_json(const Selection& selection, const Cube& cube, std::vector<std::string>& notes) {
  std::vector<Nanos> elapsed(cube.buckets());
  for (Nanos start = selection.from(); Nanos & time : elapsed) {
    time = selection.elapsed(start, std::min(start + cube.step(), selection.to()));
    start += cube.step();
  }
  const Profile& profile = selection.profile();
  return fmt::format(
      R"("start":{},"end":{},"step":{},"period":{},"elapsed":[{}],"whole":{},"waits":{},{},{},{})",
      selection.from(), selection.to(), cube.step(), profile.recordings[1].period, fmt::join(elapsed, ","),
      !selection.picks_samples(), std::ranges::any_of(profile.recordings, &RecordingInfo::waits),
      lanes_json(selection, cube), regions_json(selection, cube, notes), serial_json(selection));
}

}  // namespace candor
