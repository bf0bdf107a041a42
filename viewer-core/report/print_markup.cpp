// Markdown for pull requests, and JUnit XML for CI systems.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "schemas/base/text.h"
#include "viewer-core/report/check.h"

namespace candor {
namespace {

constexpr size_t kBriefWarningBytes = 120;
constexpr std::string_view kZeroWidthSpace = "&#8203;";

/// Backslashes keep markup out. Mentions and bare addresses need a zero-width space, or a forge links them.
std::string markdown_text(std::string_view bytes) {
  std::string text;
  for (const char c : printable(bytes)) {
    if (std::string_view("\\`*_[]<>|~&#$!").find(c) != std::string_view::npos) text += '\\';
    const bool continues_address = (c == '/' && text.ends_with(':')) || (c == '.' && text.ends_with("www"));
    if (continues_address) text += kZeroWidthSpace;
    text += c;
    if (c == '@') text += kZeroWidthSpace;
  }
  return text;
}

void print_markdown_completeness(const std::string& title, const Completeness& completeness, bool in_full,
                                 std::FILE* out) {
  fmt::print(out, "**{}: {}** ({} samples{})\n\n", markdown_text(title), completeness.verdict(),
             completeness.samples(), completeness.joined_clause("; "));
  for (const Completeness::Entry& warning : completeness.warnings()) {
    const bool is_brief = !in_full && warning.severity() != Severity::truncated;
    fmt::print(out, "- `{}`: {}\n", describe(warning.cause).name,
               markdown_text(is_brief ? warning.in_brief(kBriefWarningBytes)
                                      : warning.message + " " + warning.remedy));
  }
  if (!completeness.warnings().empty()) fmt::print(out, "\n");
}

/// Markdown drops leading spaces, which show the depth in a tree.
std::string markdown_cell(const Cell& cell, Unit unit) {
  const auto* text = std::get_if<std::string>(&cell);
  const std::string escaped = markdown_text(text ? *text : format_cell(cell, unit));
  const size_t spaces = std::min(escaped.find_first_not_of(' '), escaped.size());
  std::string indent;
  for (size_t i = 0; i < spaces; ++i) indent += "&nbsp;";
  return indent + escaped.substr(spaces);
}

void print_markdown_table(const Table& table, std::FILE* out) {
  const auto print_row = [&](const auto& cell_at) {
    for (size_t i = 0; i < table.columns.size(); ++i)
      if (!table.columns[i].title.empty()) fmt::print(out, "| {} ", cell_at(i));
    fmt::print(out, "|\n");
  };
  const bool is_shown =
      std::ranges::any_of(table.columns, [](const Column& column) { return !column.title.empty(); });
  if (table.rows.empty() || !is_shown) return;
  if (!table.title.empty()) fmt::print(out, "\n**{}**\n", markdown_text(table.title));
  fmt::print(out, "\n");
  print_row([&](size_t i) { return markdown_text(table.columns[i].title); });
  print_row([&](size_t i) {
    const Unit unit = table.columns[i].unit;
    const bool is_text = unit == Unit::plain || unit >= Unit::function;
    return is_text ? "---" : "---:";
  });
  for (const std::vector<Cell>* row : table.rows_for_people())
    print_row([&](size_t i) { return markdown_cell((*row)[i], table.columns[i].unit); });
  if (table.omitted > 0) fmt::print(out, "\n({} more)\n", table.omitted);
}

}  // namespace

std::string xml_text(std::string_view bytes) {
  std::string text;
  for (const char c : printable(bytes)) {
    const bool is_markup = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    if (is_markup)
      text += fmt::format("&#{};", int{c});
    else
      text += c;
  }
  return text;
}

void print_markdown(const Report& report, std::FILE* out) {
  print_markdown_completeness("Completeness", report.completeness, report.shows_remedies, out);
  for (const Baseline& baseline : report.baselines)
    print_markdown_completeness("Baseline " + baseline.name, baseline.completeness, report.shows_remedies,
                                out);
  for (const Fact& fact : report.facts)
    if (!fact.column.title.empty())
      fmt::print(out, "{}: {}  \n", fact.column.title,
                 markdown_text(format_cell(fact.value, fact.column.unit)));
  for (const Table& table : report.tables) print_markdown_table(table, out);
  for (const std::string& note : report.notes) fmt::print(out, "\n{}\n", markdown_text(note));
}

void print_junit(const std::vector<Finding>& findings, std::FILE* out) {
  const auto count = [&](int status) { return std::ranges::count(findings, status, &Finding::status); };
  const auto is_skipped = [](const Finding& finding) {
    return finding.status == 0 && finding.doubt != Doubt::none;
  };
  fmt::print(out,
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"candor\" "
             "tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
             findings.size(), count(kExitRegression) + count(kExitUntrusted), count(kExitBadUsage),
             std::ranges::count_if(findings, is_skipped));
  for (const Finding& finding : findings) {
    fmt::print(out, "  <testcase classname=\"candor.{}\" name=\"{}\">",
               finding.metric.empty() ? "trust" : "regression", xml_text(finding.name));
    if (is_skipped(finding))
      fmt::print(out, "<skipped message=\"{}\"/>", xml_text(finding.reason));
    else if (finding.status == 0)
      fmt::print(out, "<system-out>{}</system-out>", xml_text(finding.reason));
    else
      fmt::print(out, "<{} message=\"{}\"/>", finding.status == kExitBadUsage ? "error" : "failure",
                 xml_text(finding.reason));
    fmt::print(out, "</testcase>\n");
  }
  fmt::print(out, "</testsuite>\n</testsuites>\n");
}

}  // namespace candor
