#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "viewer-core/report/views.h"

namespace candor {

constexpr size_t kMaxCells = 20'000'000;

namespace {

/// A summary numbers its stacks differently, and a script may use the ids from one query in the next.
bool summary_can_answer(const Database& summary, const std::string& sql) {
  const std::set<std::string> same_as_with_samples{"causes",     "events",  "losses",  "processes",
                                                   "recordings", "threads", "warnings"};
  const auto tables = summary.tables_read_by(sql);
  return tables && std::ranges::includes(same_as_with_samples, *tables);
}

}  // namespace

Report sql_view(const Selection& selection, const std::string& sql, size_t limit) {
  const Profile& profile = selection.profile();
  if (profile.is_summary && !summary_can_answer(profile.database, sql)) throw NeedsSamples();
  Statement query = profile.database.prepare_user_query(sql);
  Table table{.names_last = false};
  std::set<std::string> taken{"completeness"};
  for (const std::string& name : query.column_names()) {
    std::string key = name;
    for (int copy = 2; key.empty() || !taken.insert(key).second; ++copy)
      key = fmt::format("{}_{}", name, copy);
    table.columns.push_back({key, key, Unit::code});
  }
  const int columns = static_cast<int>(table.columns.size());
  while (query.step()) {
    if ((table.rows.size() + table.omitted) * columns > kMaxCells)
      throw Error(fmt::format(
          "the query gives more than {} values: add a LIMIT, or open the index with sqlite3", kMaxCells));
    if (limit != 0 && table.rows.size() == limit) {
      ++table.omitted;
      continue;
    }
    std::vector<Cell>& row = table.rows.emplace_back();
    for (int column = 0; column < columns; ++column)
      row.push_back(std::visit([](auto value) { return Cell(std::move(value)); }, query.value(column)));
  }
  Report report{Completeness(selection)};
  report.tables.push_back(std::move(table));
  return report;
}

}  // namespace candor
