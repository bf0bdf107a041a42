#include "viewer-core/ingest/jobs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "schemas/format/envelope.h"

namespace candor {
namespace {

// Where the launcher gives no job id, ranks of one job are known by running at the same time.
constexpr Nanos kLaunchSpread = 2 * kSecond;

bool is_same_job(const Recording& recording, const Run& newest) {
  const Run& run = recording.run();
  if (run.ranks == 0 || newest.ranks == 0) return run.id == newest.id;
  if (run.job != newest.job) return false;
  if (!run.job.empty()) return true;
  const Nanos head_start = newest.start_realtime - run.start_realtime;
  const bool ran_together = head_start < recording.manifest().end + kLaunchSpread;
  return run.ranks == newest.ranks && ran_together;
}

std::vector<Recording> open_newest_job(const std::string& result, std::vector<Loss>& losses) {
  const std::shared_ptr<const ResultFiles> files = open_result(result);
  const std::vector<std::string> folders = files->recordings();
  std::vector<Recording> found;
  for (const std::string& folder : folders) {
    try {
      found.emplace_back(folder, files);
    } catch (const NewerFormat&) {
      throw;
    } catch (const Error& error) {
      if (found.empty() && &folder == &folders.back()) throw;
      losses.push_back({Cause::chunk_damaged, 1, 0, 0, 0, error.what()});
    }
  }
  const Run newest =
      std::ranges::max_element(found, {}, [](const Recording& r) { return r.run().start_realtime; })->run();
  std::erase_if(found, [&](const Recording& recording) {
    if (is_same_job(recording, newest)) return false;
    losses.push_back({Cause::mixed_jobs, 1, 0, 0, 0, recording.folder() + " is older, and was left out"});
    return true;
  });
  return found;
}

/// By what factor slots can be longer, and still be well below the time that a thinned sample stands for.
Nanos slots_saved_by_thinning(const Manifest& manifest) {
  constexpr uint64_t kSlotsPerSample = 4;
  const bool has_dropped_chunks = manifest.first_sequence > 0;
  if (has_dropped_chunks || manifest.run.max_raw == 0) return 1;
  return std::max<Nanos>(static_cast<Nanos>(manifest.bytes_offered / manifest.run.max_raw / kSlotsPerSample),
                         1);
}

void find_missing_ranks(Assembly& assembly) {
  struct Job {
    uint32_t size = 0;
    std::set<uint32_t> present;
  };
  std::map<std::string, Job> jobs;
  for (const Recording& recording : assembly.recordings) {
    if (recording.run().ranks == 0) continue;
    Job& job = jobs[recording.run().job];
    job.size = std::max(job.size, recording.run().ranks);
    job.present.insert(recording.run().rank);
  }
  for (const auto& [id, job] : jobs) {
    std::vector<uint32_t> missing;
    for (uint32_t rank = 0; rank < job.size; ++rank)
      if (!job.present.contains(rank)) missing.push_back(rank);
    if (!missing.empty())
      assembly.losses.push_back({Cause::rank_missing, missing.size(), 0, 0, 0,
                                 fmt::format("rank {} of {}", rank_list(missing), job.size)});
  }
}

}  // namespace

std::string rank_list(const std::vector<uint32_t>& ranks, size_t longest) {
  std::string text;
  for (size_t first = 0; first < ranks.size();) {
    if (text.size() > longest) return text + ",...";
    size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    text += fmt::format("{}{}", first > 0 ? "," : "", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
    first = last + 1;
  }
  return text;
}

Assembly assemble(const std::vector<std::string>& results) {
  Assembly assembly;
  std::set<uint64_t> ids;
  for (const std::string& result : results)
    for (Recording& recording : open_newest_job(result, assembly.losses)) {
      if (ids.insert(recording.run().id).second)
        assembly.recordings.push_back(std::move(recording));
      else
        assembly.losses.push_back({Cause::duplicate_ignored, 1, 0, 0, 0, recording.folder()});
    }
  std::ranges::stable_sort(assembly.recordings, {},
                           [](const Recording& recording) { return recording.run().rank; });
  find_missing_ranks(assembly);
  return assembly;
}

JobFrame frame_of(const std::vector<Recording>& recordings) {
  JobFrame frame;
  for (const Recording& recording : recordings)
    if (const Nanos start = recording.run().start_realtime; start > 0)
      frame.origin = std::min(frame.origin, start);
  Nanos least_thinning = INT64_MAX;
  for (const Recording& recording : recordings) {
    const Run& run = recording.run();
    least_thinning = std::min(least_thinning, slots_saved_by_thinning(recording.manifest()));
    frame.end = std::max(frame.end, frame.offset_of(run) + recording.manifest().end);
    frame.period = std::max(frame.period, run.period);
    for (const std::string& event : run.events)
      if (std::ranges::count(frame.events, event) == 0) frame.events.push_back(event);
  }
  frame.period *= least_thinning;
  frame.recordings = recordings.size();
  return frame;
}

}  // namespace candor
