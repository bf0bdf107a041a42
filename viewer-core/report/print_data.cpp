// JSON and CSV. Both are written a row at a time.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "schemas/base/text.h"
#include "viewer-core/report/json.h"
#include "viewer-core/report/report.h"

namespace candor {
namespace {

Json to_json(const Cell& cell) {
  return std::visit(
      []<class T>(const T& value) {
        if constexpr (std::is_same_v<T, std::monostate>)
          return Json();
        else
          return Json(value);
      },
      cell);
}

Json to_json(const Completeness& completeness) {
  Json stacks;
  for (size_t kind = 0; kind < std::size(kStackKindNames); ++kind)
    stacks[std::string(kStackKindNames[kind])] = completeness.stacks(static_cast<StackKind>(kind));
  Json warnings = Json::array();
  for (const Completeness::Entry& warning : completeness.warnings()) {
    const CauseInfo& info = describe(warning.cause);
    Json& entry = warnings.emplace_back(Json{{"cause", info.name},
                                             {"severity", severity_name(warning.severity())},
                                             {"message", warning.message},
                                             {"remedy", warning.remedy}});
    if (warning.share) entry["share"] = *warning.share;
    if (warning.in_range) entry["affects_range"] = *warning.in_range;
    if (warning.in_rows) entry["affects_rows"] = *warning.in_rows;
  }
  return {{"verdict", completeness.verdict()},
          {"samples", completeness.samples()},
          {"stacks", stacks},
          {"joined", completeness.joined()},
          {"warnings", warnings}};
}

std::string csv_text(std::string_view bytes) {
  std::string text = printable(bytes);
  const std::string_view trimmed = trim(text);
  const bool spreadsheet_would_run_it = trimmed.find_first_of("=+-@") == 0;
  if (spreadsheet_would_run_it) text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_cell(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) return csv_text(*text);
  if (const auto* numbers = std::get_if<std::vector<double>>(&cell))
    return fmt::format("{}", fmt::join(*numbers, " "));
  return std::holds_alternative<std::monostate>(cell) ? "" : json_text(to_json(cell));
}

Json row_to_json(const Table& table, const std::vector<Cell>& row) {
  Json object = Json::object();
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string& key = table.columns[i].key;
    if (!key.empty()) object[key] = to_json(row[i]);
  }
  return object;
}

}  // namespace

// Each member and each row has a line of its own, for grep and diff. The library has no such layout.
void print_json(const Report& report, std::FILE* out) {
  const auto print_member = [&](const std::string& key, const Json& value) {
    fmt::print(out, ",\n {}: {}", json_text(key), json_text(value));
  };
  fmt::print(out, "{{\"completeness\": {}", json_text(to_json(report.completeness)));
  Json baselines;
  for (const Baseline& baseline : report.baselines)
    baselines.push_back({{"name", baseline.name}, {"completeness", to_json(baseline.completeness)}});
  if (!baselines.empty()) print_member("baselines", baselines);
  for (const Fact& fact : report.facts)
    if (!fact.column.key.empty()) print_member(fact.column.key, to_json(fact.value));
  for (const Table& table : report.tables) {
    fmt::print(out, ",\n {}: [", json_text(table.key));
    std::string_view separator;
    for (const std::vector<Cell>& row : table.rows) {
      fmt::print(out, "{}\n  {}", separator, json_text(row_to_json(table, row)));
      separator = ",";
    }
    fmt::print(out, "]");
    if (table.omitted > 0) print_member(table.key + "_omitted", table.omitted);
  }
  print_member("notes", report.notes);
  fmt::print(out, "}}\n");
}

void print_csv(const Report& report, std::FILE* out) {
  const Table& table = *std::ranges::find(report.tables, "rows", &Table::key);
  const auto print_row = [&](const std::vector<Cell>& row, std::string_view last) {
    for (size_t i = 0; i < row.size(); ++i)
      if (!table.columns[i].key.empty()) fmt::print(out, "{},", csv_cell(row[i]));
    fmt::print(out, "{}\n", last);
  };
  std::vector<Cell> header;
  header.reserve(table.columns.size());
  for (const Column& column : table.columns) header.emplace_back(column.key);
  print_row(header, "completeness");
  for (const std::vector<Cell>& row : table.rows) print_row(row, verdict_name(report.severity()));
  if (table.rows.empty()) print_row(std::vector<Cell>(header.size()), verdict_name(report.severity()));
}

}  // namespace candor
