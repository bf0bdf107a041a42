// Reports for people. Every string passes through `printable` here, and nothing is wider than the terminal.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "schemas/base/text.h"
#include "schemas/base/units.h"
#include "viewer-core/report/terminal.h"

namespace candor {
namespace {

constexpr std::string_view kSeverityColours[] = {"1;32", "1;33", "1;31"};

void print_verdict(const Completeness& completeness, const TextStyle& style, std::FILE* out,
                   const std::string& title, bool in_full) {
  std::string verdict(completeness.verdict());
  if (completeness.severity() != Severity::note)
    for (char& c : verdict) c = static_cast<char>(std::toupper(c));
  std::vector<std::string> kinds;
  for (size_t kind = 0; kind < std::size(kStackKindNames); ++kind)
    if (const int64_t count = completeness.stacks(static_cast<StackKind>(kind)); count > 0)
      kinds.push_back(fmt::format("{} {}", count, kStackKindNames[kind]));
  print_wrapped("",
                fmt::format("{}: {} ({} samples{}{}{})", title, verdict, completeness.samples(),
                            kinds.empty() ? "" : "; stacks: ", fmt::join(kinds, ", "),
                            completeness.joined_clause("; ")),
                style, out, kSeverityColours[static_cast<size_t>(completeness.severity())]);
  for (const Completeness::Entry& warning : completeness.warnings()) {
    const std::string lead =
        fmt::format("[{}] {}: ", severity_name(warning.severity()), describe(warning.cause).name);
    if (!in_full && warning.severity() != Severity::truncated) {
      const size_t width = style.width == 0 ? kProseWidth : std::min(style.width, kProseWidth);
      print_wrapped("  ", lead + warning.in_brief(width - std::min(width, lead.size() + 2)), style, out);
      continue;
    }
    print_wrapped("  ", lead + warning.message, style, out);
    if (warning.remedy != kNothingToDo) print_wrapped("    Remedy: ", warning.remedy, style, out);
  }
}

}  // namespace

std::string format_cell(const Cell& cell, Unit unit) {
  if (const auto* text = std::get_if<std::string>(&cell)) return printable(*text);
  if (const auto* integer = std::get_if<int64_t>(&cell))
    return unit == Unit::bytes ? format_size(*integer) : std::to_string(*integer);
  const auto* number = std::get_if<double>(&cell);
  if (!number) return {};
  switch (unit) {
    case Unit::seconds: return fmt::format("{:.3f} s", *number);
    case Unit::change: return fmt::format("{:+.3f} s", *number);
    case Unit::share: return fmt::format("{:.1f}%", *number * 100);
    case Unit::share_change: return fmt::format("{:+.1f}%", *number * 100);
    case Unit::count: return fmt::format("{:.0f}", *number);
    case Unit::ratio: return fmt::format("{:.2f}", *number);
    default: return fmt::format("{}", *number);
  }
}

void print_completeness(const Report& report, const TextStyle& style, std::FILE* out) {
  print_verdict(report.completeness, style, out, "Completeness", report.shows_remedies);
  for (const Baseline& baseline : report.baselines)
    print_verdict(baseline.completeness, style, out, "Baseline " + baseline.name, report.shows_remedies);
}

void print_text(const Report& report, const TextStyle& style, std::FILE* out) {
  print_completeness(report, style, out);
  size_t widest = 0;
  for (const Fact& fact : report.facts) widest = std::max(widest, fact.column.title.size());
  if (widest > 0) fmt::print(out, "\n");
  for (const Fact& fact : report.facts) {
    const auto* text = std::get_if<std::string>(&fact.value);
    if (!fact.column.title.empty())
      print_wrapped(fmt::format("{:{}}", fact.column.title, widest + 2),
                    text ? *text : format_cell(fact.value, fact.column.unit), style, out);
  }
  for (const Table& table : report.tables) print_table(table, style, out);
  if (!report.notes.empty()) fmt::print(out, "\n");
  for (const std::string& note : report.notes) print_wrapped("", note, style, out);
}

}  // namespace candor
