// What a view has to say, apart from how it is printed.
#pragma once

#include <cstdio>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "viewer-core/report/completeness.h"

namespace candor {

/// A list of numbers has NaN where there is no data.
using Cell = std::variant<std::monostate, int64_t, double, std::string, std::vector<double>>;

/// How text shows a number. JSON and CSV have it as it is: seconds, and shares from 0 to 1.
enum class Unit : uint8_t {
  plain,
  seconds,
  change,  // Seconds, with a sign
  share,
  share_change,  // With a sign
  count,
  ratio,
  bytes,
  function,  // A function's name, after any spaces. Text has its short name.
  code,      // Text that is cut at its end if need be
  drawing,   // Text of our own that is never cut
};

struct Column {
  std::string key;    // Empty: for text only
  std::string title;  // Empty: for JSON and CSV only
  Unit unit = Unit::plain;
  bool optional = false;  // A narrow terminal does without it.
};

struct Table {
  std::string key = "rows";
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
  std::vector<std::vector<Cell>> footers;        // Rows for text only
  std::map<size_t, std::vector<Cell>> headings;  // The same, each before the row at that position
  size_t omitted = 0;                            // Rows beyond the limit
  bool names_last = true;                        // Text shows the numbers first.

  /// With the headings and footers.
  std::vector<const std::vector<Cell>*> rows_for_people() const;
  /// How many of `count` rows `limit` allows, where 0 allows all. It notes the rest as omitted.
  size_t allow(size_t count, size_t limit) {
    omitted = limit != 0 && count > limit ? count - limit : 0;
    return count - omitted;
  }
};

struct Fact {
  Column column;
  Cell value;
};

struct Baseline {
  std::string name;
  Completeness completeness;
};

struct Report {
  explicit Report(Completeness judged) : completeness(std::move(judged)) {}
  /// Also notes the metric and the filters.
  explicit Report(const Selection& selection);

  /// The worst of its own and its baselines'.
  Severity severity() const;

  Completeness completeness;
  bool shows_remedies = false;  // Otherwise text has one line for each warning, unless data is truncated.
  std::vector<Baseline> baselines;
  std::vector<Fact> facts;
  std::vector<Table> tables;  // The one with the key "rows" is the main one, and all that CSV has.
  std::vector<std::string> notes;
};

struct TextStyle {
  size_t width = 0;  // Zero: unlimited
  bool colour = false;
  bool full_names = false;
};

/// Replaces the names of functions in all that people read of a report.
void shorten_names(const Profile& profile, Report& report);

std::string format_cell(const Cell& cell, Unit unit);
void print_table(const Table& table, const TextStyle& style, std::FILE* out);
void print_text(const Report& report, const TextStyle& style, std::FILE* out);
void print_completeness(const Report& report, const TextStyle& style, std::FILE* out);
void print_json(const Report& report, std::FILE* out);
void print_markdown(const Report& report, std::FILE* out);
/// For an element or an attribute, also of HTML.
std::string xml_text(std::string_view bytes);
void print_csv(const Report& report, std::FILE* out);

}  // namespace candor
