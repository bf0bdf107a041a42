#include "cli/analyze/indexes.h"

#include <fmt/format.h>

#include "schemas/base/text.h"
#include "viewer-core/job/plan.h"
#include "viewer-core/job/summary.h"
#include "viewer-core/job/zoom.h"

namespace candor {
namespace {

void say(const std::string& message) { fmt::print(stderr, "analyze: {}\n", printable(message)); }

/// These would find out only after they had begun to write.
bool always_needs_samples(const Request& request) {
  const bool is_timed_export = request.view == View::export_ && request.format != Format::folded;
  return is_timed_export || request.view == View::html || request.view == View::timeline ||
         request.query.from || request.query.to;
}

Index open_all_samples(const Request& request) {
  if (request.index.results.size() > 1 || !is_big_job(request.index)) return open_index(request.index);
  IndexSettings settings = request.index;
  settings.progress = [&, is_first = true](double done) mutable {
    if (std::exchange(is_first, false))
      say(request.view == View::index
              ? "indexing every sample of the job; --sums-only is quicker, and enough for most views"
              : "this needs every sample of the job; with --rank, most views read only some");
    if (request.index.progress) request.index.progress(done);
  };
  return open_index(settings);
}

/// A comparison needs the wall time of each sample, on both sides.
bool can_use_summary(const Request& request) {
  const IndexSettings& settings = request.index;
  if (settings.results.size() > 1 || !request.baselines.empty()) return false;
  if (always_needs_samples(request) && request.query.ranks.empty()) return false;
  return request.summary_only || is_big_job(settings) || has_summary(settings);
}

}  // namespace

int answer_from_index(const Request& request, const std::function<int(const Index&)>& answer) {
  if (request.index.rebuild)
    for (const std::string& result : request.index.results) delete_indexes(result);
  if (!can_use_summary(request)) return answer(open_all_samples(request));
  const Index summary = open_summary(request.index, {.say = say});
  // Scripts may open the file that a plain `index` names, and expect samples in it.
  const bool wants_all_samples = request.view == View::index && !request.summary_only;
  if (!wants_all_samples && !always_needs_samples(request)) {
    try {
      return answer(summary);
    } catch (const NeedsSamples&) {  // NOLINT(bugprone-empty-catch): the samples follow.
    }
  }
  if (request.query.ranks.empty() || !can_zoom(summary)) return answer(open_all_samples(request));
  const std::vector<bool> chosen = Selection(Profile(summary.database), request.query).recordings();
  return answer(open_zoom(request.index, summary, chosen));
}

void index_with_others(const IndexSettings& settings, const RankInfo& process) {
  const size_t workers = std::min<size_t>(process.ranks, kMostParts);
  if (process.rank >= workers) return;
  const Sharing sharing{.position = process.rank / static_cast<double>(workers), .say = say};
  for (const std::string& result : settings.results) {
    IndexSettings of_one = settings;
    of_one.results = {result};
    of_one.progress = {};
    const std::string path = share_summary(of_one, sharing, process.job);
    if (process.rank == 0) say(path + " is up to date");
  }
}

}  // namespace candor
