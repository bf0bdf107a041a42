// A table as text. No name is cut: where a column is too narrow, a function loses its outer scopes if it can
// still be told from the others, and else the name goes on in the next line.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "schemas/base/text.h"
#include "viewer-core/query/name_outline.h"
#include "viewer-core/report/terminal.h"

namespace candor {
namespace {

constexpr size_t kEnoughForText = 24;
constexpr size_t kEnoughForFunction = 40;
constexpr size_t kWidestPadding =
    60;  // A wider column goes last, so that one long name does not widen every row.
constexpr std::string_view kGutter = "  ";

struct ShownColumn {
  std::vector<std::string> cells;  // The title first
  Unit unit = Unit::plain;
  size_t width = 0;
  bool is_text = false;
  bool optional = false;
};

/// `…::push_back(…)` for `std::vector<…>::push_back(…)`; the cell as it is if no such form fits.
std::string without_outer_scopes(const std::string& cell, size_t width) {
  const size_t indent = cell.find_first_not_of(' ');
  if (width_of(cell) <= width || cell.find(" or ") != cell.npos) return cell;
  int depth = 0;
  for (size_t at = indent; at < cell.size(); ++at) {
    depth += (cell[at] == '<' || cell[at] == '(' || cell[at] == '{') -
             (cell[at] == '>' || cell[at] == ')' || cell[at] == '}');
    if (depth != 0 || cell.compare(at, 2, "::") != 0) continue;
    std::string shorter = fmt::format("{:{}}{}{}", "", indent, kEllipsis, cell.substr(at));
    if (width_of(shorter) <= width) return shorter;
  }
  return cell;
}

void drop_outer_scopes(ShownColumn& column) {
  std::map<std::string, std::set<std::string_view>> meanings;
  for (const std::string& cell : column.cells)
    meanings[std::string(trim(without_outer_scopes(cell, column.width)))].insert(trim(cell));
  std::vector<std::string> cells;
  for (const std::string& cell : column.cells) {
    const std::string shorter = without_outer_scopes(cell, column.width);
    cells.push_back(meanings[std::string(trim(shorter))].size() == 1 ? shorter : cell);
  }
  column.cells = std::move(cells);
}

/// Narrows the widest text until the table fits. Where that leaves too little, optional columns go.
void fit(std::vector<ShownColumn>& columns, const TextStyle& style) {
  const auto needed = [&](size_t for_text, size_t for_function) {
    size_t sum = 0;
    for (const ShownColumn& column : columns) {
      const size_t most = column.unit == Unit::function ? for_function : for_text;
      sum += (column.is_text ? std::min(column.width, most) : column.width) + kGutter.size();
    }
    return sum - kGutter.size();
  };
  for (size_t count = columns.size(); count > 0 && needed(kEnoughForText, kEnoughForFunction) > style.width;
       --count) {
    const auto column = columns.begin() + static_cast<ptrdiff_t>(count - 1);
    if (column->optional) columns.erase(column);
  }
  size_t text_width = style.width;
  while (text_width > 2 && needed(text_width, text_width) > style.width) --text_width;
  for (ShownColumn& column : columns) {
    if (!column.is_text || column.width <= text_width) continue;
    column.width = text_width;
    if (column.unit == Unit::function && !style.full_names) drop_outer_scopes(column);
  }
}

ShownColumn format_column(const Table& table, size_t index) {
  const Column& column = table.columns[index];
  ShownColumn shown{.cells = {printable(column.title)}, .unit = column.unit, .optional = column.optional};
  const bool may_be_text =
      column.unit == Unit::plain || column.unit == Unit::function || column.unit == Unit::code;
  for (const std::vector<Cell>* row : table.rows_for_people()) {
    shown.cells.push_back(format_cell((*row)[index], column.unit));
    if (may_be_text && std::holds_alternative<std::string>((*row)[index])) shown.is_text = true;
  }
  for (const std::string& cell : shown.cells) shown.width = std::max(shown.width, width_of(cell));
  return shown;
}

std::vector<std::string> lines_of(const std::string& cell, const ShownColumn& column) {
  if (width_of(cell) <= column.width) return {cell};
  if (column.unit == Unit::code) return {whole_tokens_of(cell, column.width - 1).append(kEllipsis)};
  std::string_view rest = trim(cell);
  const size_t indent = std::min(cell.find_first_not_of(' '), column.width / 2);
  std::vector<std::string> lines;
  while (!rest.empty()) {
    const size_t spaces = indent + (lines.empty() || column.width < kEnoughForText / 2 ? 0 : kGutter.size());
    const std::string head = whole_tokens_of(rest, column.width - spaces);
    lines.push_back(std::string(spaces, ' ') + head);
    rest = trim(rest.substr(head.size()));
  }
  return lines;
}

void print_row(const std::vector<ShownColumn>& columns, size_t row, const TextStyle& style, std::FILE* out) {
  std::vector<std::vector<std::string>> cells;
  size_t height = 0;
  for (const ShownColumn& column : columns) {
    cells.push_back(lines_of(column.cells[row], column));
    height = std::max(height, cells.back().size());
  }
  for (size_t number = 0; number < height; ++number) {
    std::string line;
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::string_view text = number < cells[i].size() ? cells[i][number] : std::string_view();
      const size_t width = columns[i].is_text && i + 1 == columns.size() ? 0 : columns[i].width;
      line += columns[i].is_text ? fmt::format("{:<{}}{}", text, width, kGutter)
                                 : fmt::format("{:>{}}{}", text, width, kGutter);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    if (style.width != 0) line = head_of(line, style.width);
    fmt::print(out, "{}\n", row == 0 ? painted(line, kBold, style) : line);
  }
}

}  // namespace

void print_table(const Table& table, const TextStyle& style, std::FILE* out) {
  std::vector<ShownColumn> columns;
  for (size_t i = 0; i < table.columns.size(); ++i)
    if (!table.columns[i].title.empty()) columns.push_back(format_column(table, i));
  if (columns.empty()) return;
  if (table.names_last) {
    std::ranges::stable_partition(columns, [](const ShownColumn& column) { return !column.is_text; });
    if (style.width == 0)
      std::ranges::stable_partition(columns,
                                    [](const ShownColumn& column) { return column.width <= kWidestPadding; });
  }
  if (style.width != 0) fit(columns, style);

  fmt::print(out, "\n");
  if (!table.title.empty()) print_wrapped("", table.title, style, out, kBold);
  for (size_t row = 0; row < columns[0].cells.size(); ++row) print_row(columns, row, style, out);
  if (table.rows.empty()) fmt::print(out, "(none)\n");
  if (table.omitted > 0)
    print_wrapped("", fmt::format("({} more; --limit 0 shows all)", table.omitted), style, out);
}

}  // namespace candor
