#include "viewer-core/report/comparison.h"

#include <fmt/format.h>

#include <cmath>

#include "schemas/base/units.h"
#include "viewer-core/report/views.h"

namespace candor {

namespace {

constexpr double kNotableSlowdown = 0.02;

std::pair<Nanos, std::string> identity_of(const Selection& selection) {
  const RecordingInfo& first = selection.profile().recordings[1];
  return {first.started_unix, first.host};
}

std::string name_title(Dimension by) {
  if (by == Dimension::function) return "Function";
  return by == Dimension::module ? "Module" : "Region";
}

std::string noise_title(const std::string& metric) {
  if (metric == "cpu") return "CPU noise";
  if (metric == "wall") return "Wall noise";
  return metric == "wait" ? "Wait noise" : metric + " noise";
}

/// Names the row whose wall time has changed most, unless it leads the table anyway. A loop that has lost its
/// threads changes no CPU time.
void note_largest_wall_change(const Changes& changes, std::vector<std::string>& notes) {
  const auto most = std::ranges::max_element(
      changes.rows, {}, [](const ChangeRow& row) { return std::abs(row[Measure::wall].change()); });
  if (most == changes.rows.end() || most == changes.rows.begin()) return;
  const Change& wall = (*most)[Measure::wall];
  if (std::abs(wall.change()) > wall.noise)
    notes.push_back(fmt::format("In wall time, {} has changed most: {:+.3f} s.", most->name, wall.change()));
}

}  // namespace

Comparison::Comparison(const Selection& selection, Dimension by)
    : by_(by), now_(selection, by), own_run_(identity_of(selection)) {
  if (selection.picks_samples())
    blind_spot_ = "the totals hold only the samples that pass the filters, and no idle time";
  else if (selection.is_filtered() || !selection.profile().recordings[1].window.empty())
    blind_spot_ = "only part of each run is compared, so a run that goes on for longer does not show";
}

bool Comparison::is_own_run(const Selection& baseline) const { return identity_of(baseline) == own_run_; }

bool Comparison::add_baseline(const std::string& name, const Selection& selection) {
  if (std::ranges::count(runs_, identity_of(selection)) > 0) return false;
  runs_.push_back(identity_of(selection));
  if (is_own_run(selection)) blind_spot_ = "the only baseline is the run itself, so no change can show";
  baselines_.push_back({name, Completeness(selection)});
  tallies_.emplace_back(selection, by_);
  return true;
}

std::map<std::string, std::string> Comparison::differences() const {
  std::map<std::string, std::string> found;
  for (size_t i = 0; i < tallies_.size(); ++i)
    for (const auto& [condition, value] : now_.conditions)
      if (const std::string& other = tallies_[i].conditions.at(condition); other != value)
        found.emplace(condition, fmt::format("{} here, but {} in {}", value, other, baselines_[i].name));
  return found;
}

std::string Comparison::noise_note() const {
  return tallies_.size() >= kBaselinesForNoise
             ? fmt::format("The noise is what {} baselines predict for 99 runs in 100.", tallies_.size())
             : fmt::format(
                   "With fewer than {} distinct baselines, a noise floor of {} of each amount applies{}.",
                   kBaselinesForNoise, format_share(kNoiseFloor),
                   tallies_.size() > 1 ? ", or the difference between the two if that is more" : "");
}

std::string Comparison::speed_note() const {
  const double slowdown = changes().slowdown;
  std::string note;
  if (slowdown >= kNotableSlowdown)
    note = fmt::format("The machine itself was {} slower, so the noise is at least {} of the time on a CPU.",
                       format_share(slowdown), format_share(machine_noise(slowdown)));
  if (slowdown <= -kNotableSlowdown)
    note =
        fmt::format("The machine itself took {} less time for the same work, which can hide as much growth.",
                    format_share(-slowdown));
  return note;
}

Report diff_view(const Selection& selection, const Comparison& comparison, size_t limit) {
  const Changes changes = comparison.changes();
  const Unit unit = metric_unit(selection);
  const Unit signed_unit = selection.metric_is_time() ? Unit::change : Unit::count;
  const bool in_wall = selection.query().metric == "wall";
  const bool in_cpu = selection.query().metric == "cpu";
  // The share of the change is there twice: beside it for text, and after the older columns for CSV.
  Table table{.columns = {{"name", name_title(comparison.by()),
                           comparison.by() == Dimension::function ? Unit::function : Unit::plain},
                          {"baseline", "Before", unit, true},
                          {"self", "Now", unit, true},
                          {"total", ""},
                          {"change", "Change", signed_unit},
                          {"", "Change %", Unit::share_change},
                          {"noise", noise_title(selection.query().metric), unit},
                          {"cpu_change", in_cpu ? "" : "CPU change", Unit::change},
                          {"cpu_noise", in_cpu ? "" : noise_title("cpu"), Unit::seconds, true},
                          {"wall_change", in_wall ? "" : "Wall change", Unit::change},
                          {"wall_noise", in_wall ? "" : noise_title("wall"), Unit::seconds, true},
                          {"change_share", ""}}};
  const auto cells = [](const ChangeRow& row) -> std::vector<Cell> {
    const Change& chosen = row[Measure::chosen];
    const auto share = [&] { return chosen.baseline > 0 ? Cell(chosen.change() / chosen.baseline) : Cell(); };
    return {row.name,
            chosen.baseline,
            chosen.value,
            row.total,
            chosen.change(),
            share(),
            chosen.noise,
            row[Measure::cpu].change(),
            row[Measure::cpu].noise,
            row[Measure::wall].change(),
            row[Measure::wall].noise,
            share()};
  };
  for (const ChangeRow& row : std::span(changes.rows).first(table.allow(changes.rows.size(), limit)))
    table.rows.push_back(cells(row));
  table.footers.push_back(cells(changes.whole));

  Report report(selection);
  report.baselines = comparison.baselines();
  for (size_t column = 1; column < table.columns.size(); ++column)
    if (const std::string& key = table.columns[column].key;
        key.find("change") != std::string::npos || key.ends_with("noise"))
      report.facts.push_back({{key, ""}, table.footers[0][column]});
  report.tables.push_back(std::move(table));
  for (const auto& [condition, difference] : comparison.differences())
    report.notes.push_back(fmt::format("The runs differ in {}: {}.", condition, difference));
  if (!comparison.blind_spot().empty()) report.notes.push_back("Note that " + comparison.blind_spot() + ".");
  if (!in_wall) note_largest_wall_change(changes, report.notes);
  report.notes.push_back(comparison.noise_note());
  if (std::string note = comparison.speed_note(); !note.empty()) report.notes.push_back(std::move(note));
  return report;
}

}  // namespace candor
