#include "viewer-core/job/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <random>

#include "schemas/format/layout.h"
#include "viewer-core/ingest/index_file.h"
#include "viewer-core/job/merge.h"

namespace candor {
namespace {

constexpr int kMostAttempts = 3;
constexpr const char* kIsCurrent = "current";
constexpr double kReducingShare = 0.75;  // Of the time, for showing progress

std::string summary_path(const IndexSettings& settings) {
  return fmt::format("{}/{}", cache_folder(settings.results[0]),
                     settings.are_usual() ? layout::kSummary : layout::kOtherSummary);
}

/// A parallel file system is slow to answer, so this asks only two things about each rank. A collector
/// rewrites its manifest last, and adding, replacing or deleting a chunk changes its folder.
std::string job_fingerprint(const IndexSettings& settings) {
  const std::string& result = settings.results[0];
  if (is_archive(result)) return fingerprint(hash_file_status(result, 0), settings);
  uint64_t hash = hash_file_status(result + "/" + layout::kPacked, 0);
  const auto add_recording = [&](const std::string& folder) {
    for (const char* name : {layout::kManifest, layout::kRaw})
      hash = hash_file_status(folder + "/" + name, hash);
  };
  add_recording(result);
  for (const std::string& name : list_folder(result))
    if (layout::numbered(name, layout::kRankPrefix)) add_recording(fmt::format("{}/{}", result, name));
  return fingerprint(hash, settings);
}

/// The fingerprint misses a chunk that is mended in place, and a collector that dies without a last word.
std::optional<Database> reusable_summary(const IndexSettings& settings, const std::string& stamp) {
  if (settings.rebuild) return std::nullopt;
  std::optional<Database> summary = open_if_current(summary_path(settings), stamp);
  if (!summary) return std::nullopt;
  const bool may_be_mended = summary->integer(
                                 "SELECT count(*) FROM warnings WHERE cause IN ('chunk_damaged', "
                                 "'chunk_missing', 'still_recording')") > 0;
  const bool is_small =
      summary->integer("SELECT count(*) FROM recordings") <= int64_t{kMostRecordingsWithoutSummary};
  if (!settings.checks_every_file && !may_be_mended && !is_small) return summary;
  const JobPlan plan = JobPlan::decode(stored_bytes(*summary, kPlanKey));
  return plan.hash_of_files == hash_of_every_file(settings.results[0]) ? std::move(summary) : std::nullopt;
}

void write_file(const std::string& path, std::string_view bytes) {
  if (!Fd::open(path, O_WRONLY | O_CREAT | O_EXCL).write_at(0, bytes))
    throw CannotWriteIndex(fmt::format("cannot write '{}': {}", path, std::strerror(errno)));
}

/// One attempt to build a summary, in one work folder.
class Builder {
 public:
  Builder(const IndexSettings& settings, SharedWork& work) : settings_(settings), work_(work) {}

  /// Has one process make the bytes, and gives them to all.
  std::string once(const std::string& task, const std::function<std::string()>& make) {
    work_.finish({task}, [&](size_t, const std::string& path) { write_file(path, make()); });
    return read_file(work_.output_of(task), SIZE_MAX).value_or("");
  }

  /// `name` tells these tasks from those of another state of the result. `store` is given what fills the
  /// summary, in one process.
  void build(const std::string& name, const std::function<void(const Fill&)>& store) {
    const JobPlan plan =
        JobPlan::decode(once(name + "-plan", [&] { return plan_job(settings_.results[0]).encode(); }));
    const std::vector<std::string> to_reduce = numbered_tasks(name + "-part", plan.part_count());
    const std::vector<std::string> to_blame = numbered_tasks(name + "-blame", plan.part_count());
    const PartPaths paths{outputs_of(to_reduce), outputs_of(to_blame)};

    reduce(plan, to_reduce);
    const IngestState state =
        IngestState::decode(once(name + "-state", [&] { return add_states(plan, paths.reduced).encode(); }));
    const auto blame = [&](size_t part, const std::string& path) {
      const Database reduced = open_part(paths.reduced[part]);
      write_database(path, [&](Database& database) { blame_part(reduced, state.waiting, database); });
    };
    work_.finish(to_blame, blame, progress_between(kReducingShare, 1));
    once(name + "-merged", [&] {
      store([&](Database& database) { merge_parts(plan, paths, state, database); });
      return std::string("\n");
    });
    if (settings_.progress) settings_.progress(1);
  }

 private:
  static std::vector<std::string> numbered_tasks(const std::string& name, size_t count) {
    std::vector<std::string> tasks(count);
    for (size_t i = 0; i < count; ++i) tasks[i] = fmt::format("{}-{}", name, i);
    return tasks;
  }

  std::vector<std::string> outputs_of(std::vector<std::string> tasks) const {
    for (std::string& task : tasks) task = work_.output_of(task);
    return tasks;
  }

  std::function<void(double)> progress_between(double start, double end) const {
    if (!settings_.progress) return {};
    return [this, start, end](double done) { settings_.progress(start + done * (end - start)); };
  }

  void reduce(const JobPlan& plan, const std::vector<std::string>& tasks) {
    PartReducer reducer(settings_, plan);
    const auto reduce_part = [&](size_t part, const std::string& path) {
      write_database(path, [&](Database& database) { reducer.reduce_part(part, database); });
    };
    work_.finish(tasks, reduce_part, progress_between(0, kReducingShare));
  }

  const IndexSettings& settings_;
  SharedWork& work_;
};

std::string short_name(const std::string& text) { return fmt::format("{:016x}", hash_bytes(text)); }

/// Has `step` work in the folder that all processes share, and removes that. Returns early if another process
/// does so first, since that has finished the work.
void work_with_others(const IndexSettings& settings, const Sharing& sharing,
                      const std::function<void(Builder&)>& step) {
  const std::string& result = settings.results[0];
  // Refuses what is no result, before anything is made in it. A job's folder may be long to list.
  if (!layout::holds_recording(fmt::format("{}/{}0", result, layout::kRankPrefix)))
    open_result(result)->recordings();
  SharedWork work(summary_path(settings) + "-work", sharing);
  Builder builder(settings, work);
  try {
    step(builder);
  } catch (const CannotWriteIndex&) {
    if (work.is_gone()) return;
    work.remove();  // The disk may be full.
    throw;
  } catch (const Error&) {
    if (!work.is_gone()) throw;
  }
  work.remove();
}

/// `launch` is the same in all processes that may share a rebuild, which must use no part of an earlier
/// attempt.
void build_summary(const IndexSettings& settings, const std::string& stamp, const std::string& launch,
                   Builder& builder) {
  const std::string path = summary_path(settings);
  builder.build(short_name(stamp + (settings.rebuild ? launch : "")), [&](const Fill& fill) {
    if (settings.rebuild) delete_indexes(settings.results[0]);
    if (write_index(path, stamp, fill).path.empty())
      throw CannotWriteIndex(fmt::format("cannot replace '{}'", path));
  });
}

/// Throws CannotWriteIndex.
Index keep_summary(const IndexSettings& settings, const Sharing& sharing) {
  const std::string path = summary_path(settings);
  const std::string stamp = job_fingerprint(settings);
  if (auto current = reusable_summary(settings, stamp)) return {std::move(*current), path, true};
  const std::string launch = std::to_string(std::random_device()());
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    work_with_others(settings, sharing,
                     [&](Builder& builder) { build_summary(settings, stamp, launch, builder); });
    if (auto built = open_if_current(path, stamp)) return {std::move(*built), path};
  }
  throw CannotWriteIndex(fmt::format("other processes keep replacing '{}'", path));
}

}  // namespace

bool is_big_job(const IndexSettings& settings) {
  const std::string& result = settings.results[0];
  if (is_archive(result)) return open_result(result)->recordings().size() > kMostRecordingsWithoutSummary;
  const auto is_rank = [](const std::string& name) {
    return layout::numbered(name, layout::kRankPrefix).has_value();
  };
  const size_t ranks = std::ranges::count_if(list_folder(result), is_rank);
  return ranks > kMostRecordingsWithoutSummary;
}

bool has_summary(const IndexSettings& settings) { return path_exists(summary_path(settings)); }

std::string share_summary(const IndexSettings& settings, const Sharing& sharing,
                          const std::string& launch) try {
  if (launch.empty()) return keep_summary(settings, sharing).path;
  work_with_others(settings, sharing, [&](Builder& builder) {
    // One process looks at the ranks for all.
    const std::string stamp = builder.once("launch-" + short_name(launch + fingerprint(0, settings)), [&] {
      const std::string found = job_fingerprint(settings);
      return reusable_summary(settings, found) ? kIsCurrent : found;
    });
    if (stamp != kIsCurrent) build_summary(settings, stamp, launch, builder);
  });
  return summary_path(settings);
} catch (const CannotWriteIndex&) {
  if (!reusable_summary(settings, job_fingerprint(settings))) throw;
  return summary_path(settings);
}

Index open_summary(const IndexSettings& settings, const Sharing& sharing) try {
  return keep_summary(settings, sharing);
} catch (const CannotWriteIndex&) {
  const std::string folder = std::filesystem::temp_directory_path();
  SharedWork work(fmt::format("{}/candor-summary-{:x}", folder, std::random_device()()), {});
  std::optional<Index> index;
  try {
    Builder(settings, work).build("job", [&](const Fill& fill) { index = temporary_index(fill); });
  } catch (const Error&) {
    work.remove();
    throw;
  }
  work.remove();
  if (!index) throw Error("another process has written into the temporary folder of this one");
  return std::move(*index);
}

}  // namespace candor
