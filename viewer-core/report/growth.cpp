#include "viewer-core/report/growth.h"

#include <fmt/format.h>

namespace candor {

GrowthJudge::GrowthJudge(const Tally& now, std::span<const Tally> baselines, double max_regression)
    : max_regression_(max_regression),
      measured_(compare(now, baselines)),
      runs_(discount_machine(now, baselines)),
      discounted_(compare(runs_.now, runs_.baselines)) {
  for (const ChangeRow& row : discounted_.rows) discounted_rows_[row.key] = &row;
}

const Change& GrowthJudge::discounted_change(const ChangeRow& row, Measure measure) const {
  static constexpr Change kNothingLeft;
  if (is_whole(row)) return discounted_.whole[measure];
  const auto found = discounted_rows_.find(row.key);
  return found != discounted_rows_.end() ? (*found->second)[measure] : kNothingLeft;
}

/// The ratio of CPU time to wall time does not depend on the pace, and so needs no estimate of it.
std::optional<GrowthJudge::Parallelism> GrowthJudge::parallelism_of(const ChangeRow& row) const {
  const double usual_work = discounted_change(row, Measure::cpu).baseline;
  const auto wall_for_usual_work = [&](const Tally& run) {
    const auto found = run.rows.find(row.key);
    const TallyRow part = is_whole(row) ? run.whole : found != run.rows.end() ? found->second : TallyRow();
    const Estimate& wall = part[Measure::wall];
    const double busy = wall.value - (is_whole(row) ? run.idle : 0);
    const double factor = part.useful_cpu() > 0 ? usual_work / part.useful_cpu() : 0;
    return Estimate{busy * factor, wall.variance * factor * factor};
  };
  const Estimate now = wall_for_usual_work(runs_.now);
  std::vector<Estimate> before(runs_.baselines.size());
  std::ranges::transform(runs_.baselines, before.begin(), wall_for_usual_work);
  if (now.value <= 0 || std::ranges::min(before, {}, &Estimate::value).value <= 0) return std::nullopt;
  const Change wall = compare(now, before);
  return Parallelism{wall, usual_work / wall.baseline, usual_work / wall.value};
}

/// Which of the two discounts has done more to shrink a change.
Doubt GrowthJudge::excuse_for(const Change& measured, const Change& discounted) const {
  const double for_pace = measured.value * (1 - 1 / runs_.pace);
  const double for_both = measured.change() - discounted.change();
  return for_pace >= for_both / 2 ? Doubt::slower_machine : Doubt::preempted;
}

Finding GrowthJudge::judge(const ChangeRow& row, Measure measure) const {
  const double limit = threshold(measure);
  const Change& discounted = discounted_change(row, measure);
  Finding finding{.name = row.name,
                  .metric = measure == Measure::cpu ? "cpu" : "wall",
                  .change = row[measure],
                  .discounted_change = discounted.change()};
  Change& measured = finding.change;

  // Only baselines whose own paces are known can show a smaller noise than they have as measured.
  const bool narrows_noise = pace_narrows_noise();
  if (narrows_noise) measured.noise = std::min(measured.noise, discounted.noise);
  const bool is_beyond_noise = (narrows_noise ? discounted : measured).change() > measured.noise;
  const bool has_grown = measured.change() > limit;
  const bool has_grown_discounted = discounted.change() > limit;
  const bool could_have_grown = std::max(measured.change(), discounted.change()) + measured.noise > limit;

  const bool may_have_lost_cores =
      has_grown && measure == Measure::wall && row.kind != TallyRow::Kind::runtime;
  const std::optional<Parallelism> parallelism = may_have_lost_cores ? parallelism_of(row) : std::nullopt;
  const bool lost_cores =
      parallelism && parallelism->wall.change() > std::max(limit, parallelism->wall.noise);

  if (lost_cores || (has_grown && has_grown_discounted && is_beyond_noise))
    finding.status = kExitRegression;
  else if (has_grown && !has_grown_discounted)
    finding.doubt = excuse_for(measured, discounted);
  else if (!has_grown && has_grown_discounted && discounted.change() > measured.noise)
    finding.doubt = Doubt::faster_machine;
  else if (has_grown || (could_have_grown && measured.noise > limit))
    finding.doubt = Doubt::noise;

  const bool discount_matters = std::abs(measured.change() - discounted.change()) > limit / 10;
  finding.reason =
      fmt::format("{} time {:.3f} s to {:.3f} s ({:+.3f} s{}; threshold {:.3f} s, noise {:.3f} s)",
                  finding.metric, measured.baseline, measured.value, measured.change(),
                  discount_matters ? fmt::format(", discounted {:+.3f} s", discounted.change()) : "", limit,
                  measured.noise);
  if (lost_cores)
    finding.reason.insert(
        0, fmt::format("from {:.1f} cores to {:.1f}; ", parallelism->cores_before, parallelism->cores_now));
  return finding;
}

}  // namespace candor
