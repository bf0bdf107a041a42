#include "viewer-core/report/report.h"

#include <set>

#include "schemas/base/units.h"
#include "viewer-core/query/short_names.h"
#include "viewer-core/query/tally.h"

namespace candor {
namespace {

/// Where the name starts in a cell of a tree, which has spaces before it, and far down its depth.
size_t start_of_name(const std::string& cell) {
  const size_t start = std::min(cell.find_first_not_of(' '), cell.size());
  const size_t after_number = cell.find_first_not_of("0123456789", start);
  return start > 0 && after_number != start && after_number != cell.npos ? after_number + 1 : start;
}

void for_each_function_cell(Report& report, const std::function<void(std::string&)>& visit) {
  for (Table& table : report.tables)
    for (size_t column = 0; column < table.columns.size(); ++column) {
      if (table.columns[column].unit != Unit::function) continue;
      for (std::vector<Cell>& row : table.rows)
        if (auto* text = std::get_if<std::string>(&row[column])) visit(*text);
    }
}

}  // namespace

Report::Report(const Selection& selection) : completeness(selection) {
  const Query& query = selection.query();
  facts.push_back({{"metric", query.metric == "cpu" ? "" : "Metric"}, query.metric});
  if (const MyCode* my_code = selection.my_code())
    facts.push_back({{"my_code", "Your code"}, my_code->description()});
  if (!selection.has_time_range()) return;
  facts.push_back({{"from", "From", Unit::seconds}, to_seconds(selection.from())});
  facts.push_back({{"to", "To", Unit::seconds}, to_seconds(selection.to())});
}

Severity Report::severity() const {
  Severity worst = completeness.severity();
  for (const Baseline& baseline : baselines) worst = std::max(worst, baseline.completeness.severity());
  return worst;
}

std::vector<const std::vector<Cell>*> Table::rows_for_people() const {
  std::vector<const std::vector<Cell>*> all;
  for (size_t position = 0; position < rows.size(); ++position) {
    if (const auto heading = headings.find(position); heading != headings.end())
      all.push_back(&heading->second);
    all.push_back(&rows[position]);
  }
  for (const std::vector<Cell>& footer : footers) all.push_back(&footer);
  return all;
}

void shorten_names(const Profile& profile, Report& report) {
  std::set<std::string> shown;
  for_each_function_cell(report,
                         [&](const std::string& cell) { shown.insert(cell.substr(start_of_name(cell))); });
  // Findings name a clone by its parent.
  for (const FunctionInfo& function : profile.functions)
    if (function.name.ends_with(']')) shown.insert(clone_parent(function.name));
  const ShortNames names(profile, shown);

  for_each_function_cell(report, [&](std::string& cell) {
    const size_t start = start_of_name(cell);
    cell = cell.substr(0, start) + names.of(cell.substr(start));
  });
  for (Fact& fact : report.facts)
    if (auto* text = std::get_if<std::string>(&fact.value); text && fact.column.unit == Unit::function)
      *text = names.of(*text);
  for (std::string& note : report.notes) note = names.within(std::move(note));
  report.completeness.rewrite_messages([&](const std::string& message) { return names.within(message); });
}

}  // namespace candor
