#include "collector/tasks/job_watch.h"

#include <fmt/format.h>

namespace candor {

constexpr Nanos kLongestExec = kSecond;

void JobWatch::on_exec(Process& process, std::string_view program) {
  if (launches_through_daemon(program)) daemon_launcher_ = program;
  identify(process);
}

void JobWatch::identify(Process& process) {
  const std::string environment = host_.environment(process.pid);
  // Samples can be read before exec has set the environment up. Later, an empty one is just empty.
  process.rank_is_known = !environment.empty() || host_.now() - process.start > kLongestExec;
  const std::optional<RankInfo> info = rank_in(environment);
  if (!info || info == inherited_) return;
  saw_a_rank_ = true;
  process.rank = static_cast<int32_t>(info->rank);
  if (info->job != job_.job) close_job();
  job_ = {.ranks = std::max(info->ranks, job_.ranks), .job = info->job};
  seen_.insert(info->rank);
}

void JobWatch::close_job() {
  if (seen_.size() < job_.ranks) {
    if (!missing_) missing_ = Loss{Cause::rank_missing};
    missing_->amount += job_.ranks - seen_.size();
    missing_->detail = fmt::format("only {} of {} ran on this node, and one collector cannot see other nodes",
                                   seen_.size(), job_.ranks);
  }
  job_ = {};
  seen_.clear();
}

std::optional<Loss> JobWatch::finish() {
  close_job();
  if (!daemon_launcher_.empty() && !saw_a_rank_)
    return Loss{.cause = Cause::rank_missing,
                .detail = fmt::format("{0} has a daemon start the ranks, so collect must come after {0}",
                                      daemon_launcher_)};
  return std::exchange(missing_, std::nullopt);
}

}  // namespace candor
