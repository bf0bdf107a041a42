// Reports for people. Every string passes through `printable` here, and nothing is wider than the terminal.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "schemas/base/text.h"
#include "schemas/base/units.h"
#include "viewer-core/report/report.h"

namespace candor {
namespace {

constexpr size_t kProseWidth = 110;
constexpr size_t kNarrowestText = 12;
constexpr size_t kWidestPadding = 60;  // Where nothing is cut, one long name does not widen every row.
constexpr std::string_view kGutter = "  ";
constexpr std::string_view kBold = "1";
constexpr std::string_view kSeverityColours[] = {"1;32", "1;33", "1;31"};

/// In terminal columns. fmt tells that only through how much it pads.
size_t width_of(std::string_view text) {
  const size_t wide_enough = 2 * text.size();
  const size_t padding = fmt::formatted_size("{:{}}", text, wide_enough) - text.size();
  return wide_enough - padding;
}

std::string painted(std::string_view text, std::string_view colour, const TextStyle& style) {
  return style.colour ? fmt::format("\x1b[{}m{}\x1b[0m", colour, text) : std::string(text);
}

/// The longest start of `text` that fits `width`, and at least one character.
std::string head_of(std::string_view text, size_t width) {
  std::string head = fmt::format("{:.{}}", text, std::max<size_t>(width, 1));
  for (size_t length = width; width_of(head) > width && length > 1;)
    head = fmt::format("{:.{}}", text, --length);
  return head;
}

/// `A<int>::f(char)` becomes `A<…>::f(…)`. Text with unbalanced brackets stays as it is.
std::string without_arguments(const std::string& name) {
  std::string bare;
  int depth = 0;
  for (const char c : name) {
    if (depth > 0 && (c == '>' || c == ')')) --depth;
    if (depth == 0) bare += c;
    if (c == '<' || c == '(') {
      if (depth == 0) bare += "…";
      ++depth;
    }
  }
  return depth == 0 ? bare : name;
}

/// Template arguments and parameters go first, since the name proper says the most.
std::string shortened(const std::string& text, size_t width, bool is_name) {
  if (width_of(text) <= width) return text;
  const bool is_qualified_name = is_name && text.find("::") != std::string::npos;
  const std::string bare = is_qualified_name ? without_arguments(text) : text;
  return width_of(bare) <= width ? bare : head_of(bare, width - 1) + "…";
}

/// Prints `lead` and then `bytes`, wrapped, with later lines indented.
void print_wrapped(std::string_view lead, std::string_view bytes, const TextStyle& style, std::FILE* out,
                   std::string_view colour = "") {
  const size_t width = std::clamp(style.width == 0 ? kProseWidth : style.width, lead.size() + 1, kProseWidth);
  const std::string text = printable(bytes);
  std::string line(lead);
  size_t used = 0;
  const auto end_line = [&] {
    fmt::print(out, "{}\n", colour.empty() ? line : painted(line, colour, style));
    line.assign(lead.size(), ' ');
    used = 0;
  };
  const size_t room = width - lead.size();
  for (std::string_view word : split(text, ' ')) {
    if (used > 0 && style.width != 0 && used + 1 + width_of(word) > room) end_line();
    while (style.width != 0 && width_of(word) > room) {
      const std::string head = head_of(word, room);
      line += head;
      word.remove_prefix(head.size());
      end_line();
    }
    if (used > 0) {
      line += ' ';
      ++used;
    }
    line += word;
    used += width_of(word);
  }
  end_line();
}

struct ShownColumn {
  std::vector<std::string> cells;  // The title first
  size_t width = 0;
  bool is_text = false;
  bool is_name = false;
  bool optional = false;
};

/// Narrows the widest text until the table fits. Where that leaves too little, optional columns go.
void fit(std::vector<ShownColumn>& columns, size_t width) {
  const auto needed = [&](size_t text_width) {
    size_t sum = 0;
    for (const ShownColumn& column : columns) {
      sum += column.is_text ? std::min(column.width, text_width) : column.width;
      sum += kGutter.size();
    }
    return sum - kGutter.size();
  };
  for (size_t count = columns.size(); count > 0 && needed(2 * kNarrowestText) > width; --count) {
    const auto column = columns.begin() + static_cast<ptrdiff_t>(count - 1);
    if (column->optional) columns.erase(column);
  }
  size_t text_width = width;
  while (text_width > 2 && needed(text_width) > width) --text_width;
  for (ShownColumn& column : columns) {
    if (!column.is_text) continue;
    column.width = std::min(column.width, text_width);
    for (std::string& cell : column.cells) cell = shortened(cell, column.width, column.is_name);
  }
}

ShownColumn format_column(const Table& table, size_t index, const TextStyle& style) {
  const Column& column = table.columns[index];
  ShownColumn shown{
      .cells = {printable(column.title)}, .is_name = column.unit == Unit::plain, .optional = column.optional};
  const bool may_be_text = column.unit == Unit::plain || column.unit == Unit::code;
  for (const auto* rows : {&table.rows, &table.footers})
    for (const std::vector<Cell>& row : *rows) {
      shown.cells.push_back(format_cell(row[index], column.unit));
      if (may_be_text && std::holds_alternative<std::string>(row[index])) shown.is_text = true;
    }
  for (const std::string& cell : shown.cells) shown.width = std::max(shown.width, width_of(cell));
  if (style.width == 0 && shown.is_text) shown.width = std::min(shown.width, kWidestPadding);
  return shown;
}

void print_table(const Table& table, const TextStyle& style, std::FILE* out) {
  std::vector<ShownColumn> columns;
  for (size_t i = 0; i < table.columns.size(); ++i)
    if (!table.columns[i].title.empty()) columns.push_back(format_column(table, i, style));
  if (columns.empty()) return;
  if (table.names_last)
    std::ranges::stable_partition(columns, [](const ShownColumn& column) { return !column.is_text; });
  if (style.width != 0) fit(columns, style.width);

  fmt::print(out, "\n");
  if (!table.title.empty()) print_wrapped("", table.title, style, out, kBold);
  for (size_t row = 0; row < columns[0].cells.size(); ++row) {
    std::string line;
    for (const ShownColumn& column : columns)
      line += column.is_text ? fmt::format("{:<{}}{}", column.cells[row], column.width, kGutter)
                             : fmt::format("{:>{}}{}", column.cells[row], column.width, kGutter);
    line.erase(line.find_last_not_of(' ') + 1);
    if (style.width != 0) line = head_of(line, style.width);
    fmt::print(out, "{}\n", row == 0 ? painted(line, kBold, style) : line);
  }
  if (table.rows.empty()) fmt::print(out, "(none)\n");
  if (table.omitted > 0)
    print_wrapped("", fmt::format("({} more; --limit 0 shows all)", table.omitted), style, out);
}

void print_verdict(const Completeness& completeness, const TextStyle& style, std::FILE* out,
                   const std::string& title) {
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
  for (const Warning& warning : completeness.warnings()) {
    const CauseInfo& info = describe(warning.cause);
    print_wrapped("  ",
                  fmt::format("[{}] {}: {}", severity_name(warning.severity()), info.name, warning.message),
                  style, out);
    if (warning.remedy != kNothingToDo) print_wrapped("    Remedy: ", warning.remedy, style, out);
  }
}

}  // namespace

std::string format_cell(const Cell& cell, Unit unit) {
  if (const auto* text = std::get_if<std::string>(&cell)) return printable(*text);
  if (const auto* integer = std::get_if<int64_t>(&cell)) return std::to_string(*integer);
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
  print_verdict(report.completeness, style, out, "Completeness");
  for (const Baseline& baseline : report.baselines)
    print_verdict(baseline.completeness, style, out, "Baseline " + baseline.name);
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
