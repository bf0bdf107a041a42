#include <fmt/format.h>

#include <cmath>

#include "viewer-core/query/serial.h"
#include "viewer-core/report/findings.h"
#include "viewer-core/report/views.h"

namespace candor {
namespace {

constexpr size_t kPhasesShown = 10;
constexpr double kBarWidth = 30;

Table function_table(const Selection& selection, size_t limit) {
  const Profile& profile = selection.profile();
  const std::vector<SerialFunction> functions = serial_functions(selection);
  Table table{.title = "Functions that ran while cores stood idle",
              .columns = {{"name", "Function", Unit::function},
                          {"self", "Wall", Unit::seconds},
                          {"total", "With callees", Unit::seconds, true},
                          {"parallelism", "Busy cores", Unit::ratio},
                          {"saving", "Could save", Unit::seconds},
                          {"line", "Line"},
                          {"module", ""}}};
  for (const SerialFunction& row : std::span(functions).first(table.allow(functions.size(), limit))) {
    const FunctionInfo& function = profile.functions[row.function];
    table.rows.push_back({function.name, to_seconds(row.self), to_seconds(row.total), row.parallelism,
                          to_seconds(row.saving), line_label(profile, *row.hottest_line),
                          profile.modules[function.module].name});
  }
  return table;
}

Table phase_table(const Profile& profile, const std::vector<SerialPhase>& phases, size_t limit) {
  Table table{.key = "phases",
              .title = "Serial phases",
              .columns = {{"name", "Mostly in", Unit::function},
                          {"from", "From", Unit::seconds},
                          {"to", "To", Unit::seconds},
                          {"parallelism", "Busy cores", Unit::ratio},
                          {"saving", "Could save", Unit::seconds}}};
  const size_t shown = table.allow(phases.size(), std::min(limit, kPhasesShown));
  for (const SerialPhase& phase : std::span(phases).first(shown))
    table.rows.push_back({profile.functions[phase.function].name, to_seconds(phase.start),
                          to_seconds(phase.end), phase.parallelism, to_seconds(phase.saving)});
  return table;
}

Table histogram_table(const std::vector<Nanos>& wall_by_busy_cores) {
  Table table{
      "histogram",
      "Wall time by the number of cores at useful work",
      {{"cores", "Cores"}, {"wall", "Wall", Unit::seconds}, {"share", "Share", Unit::share}, {"", " "}}};
  Nanos whole = 1;  // Never zero, since it divides
  for (const Nanos wall : wall_by_busy_cores) whole += wall;
  for (int64_t cores = 0; const Nanos wall : wall_by_busy_cores) {
    const double share = to_seconds(wall) / to_seconds(whole);
    if (wall > 0 || wall_by_busy_cores.size() <= 9)
      table.rows.push_back(
          {cores, to_seconds(wall), share, std::string(std::lround(share * kBarWidth), '#')});
    ++cores;
  }
  return table;
}

std::string why_no_bottleneck(const Profile& profile) {
  if (profile.cores <= 1) return "The run was allowed one core, so none stood idle.";
  if (profile.meta("parallel_wall_ns") == 0) return "The program never worked on two cores at once.";
  return "No serial function of a parallel program costs as much as 3% of the run.";
}

}  // namespace

Report serial_view(const Selection& selection, size_t limit) {
  const Selection wall = for_parallelism(selection);
  const SerialTimeline timeline = serial_timeline(wall);
  Report report(wall);
  report.facts.push_back({{"elapsed", "Elapsed", Unit::seconds}, to_seconds(wall.elapsed())});
  report.facts.push_back({{"cores", "Cores"}, wall.profile().cores});
  report.tables = {function_table(wall, limit), phase_table(wall.profile(), timeline.phases, limit),
                   histogram_table(timeline.wall_by_busy_cores)};
  const std::optional<Advice> found = note_serial_bottleneck(selection, report);
  const std::string doubt = why_cannot_tell(wall, wall.totals(), report.completeness);
  if (!doubt.empty()) report.notes.push_back("Cannot tell for sure which code is serial: " + doubt + ".");
  if (found) report.notes.push_back(found->message);
  if (!found && doubt.empty()) report.notes.push_back(why_no_bottleneck(wall.profile()));
  return report;
}

}  // namespace candor
