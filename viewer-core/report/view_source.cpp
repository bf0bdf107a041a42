// The lines of one function, each with its time.
#include <fmt/format.h>
#include <sys/stat.h>

#include <map>
#include <set>

#include "schemas/base/units.h"
#include "viewer-core/report/views.h"

namespace candor {
namespace {

constexpr uint32_t kContextLines = 2;
constexpr size_t kMaxSourceBytes = 64 * kMiB;

struct Source {
  std::vector<std::string> lines;
  bool newer = false;  // Than the recording
};

Source read_source(const std::string& path, const SearchPaths& search, Nanos recorded) {
  Fd file = Fd::open_regular(search.sysroot + path);
  for (const std::string& folder : search.folders)
    if (!file) file = Fd::open_regular(folder + "/" + base_name(path));
  if (!file) file = Fd::open_regular(path);
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return {};
  Source source{{""}, to_nanos(status.st_mtim) > recorded};
  for (const char c : file.read_at(0, kMaxSourceBytes)) {
    if (c == '\n')
      source.lines.emplace_back();
    else if (c == '\t')
      source.lines.back() += "    ";
    else if (c != '\r')
      source.lines.back() += c;
  }
  return source;
}

void add_file(const Selection& selection, uint32_t file, const std::map<uint32_t, Group>& timed,
              const Source& source, Table& table) {
  const std::string& path = selection.profile().files[file];
  std::set<uint32_t> shown;
  for (const auto& [line, group] : timed) {
    shown.insert(line);
    const size_t last = std::min<size_t>(size_t{line} + kContextLines, source.lines.size());
    const size_t first = line > kContextLines ? line - kContextLines : 1;
    for (size_t near = first; near <= last; ++near) shown.insert(near);
  }
  for (const uint32_t line : shown) {
    const auto found = timed.find(line);
    const double self = found == timed.end() ? 0 : selection.value(found->second.self);
    const double total = found == timed.end() ? 0 : selection.value(found->second.total.amount);
    table.rows.push_back({fmt::format("{}:{}", base_name(path), line), self, total, path, int64_t{line},
                          self > 0 ? self : Cell(), total > 0 ? total : Cell(),
                          line <= source.lines.size() ? source.lines[line - 1] : Cell()});
  }
}

/// The hottest function that has lines. `notes` gets the hottest of all, if that is another.
std::string hottest_with_lines(const Selection& selection, const Groups& lines,
                               std::vector<std::string>& notes) {
  const Profile& profile = selection.profile();
  std::set<uint32_t> with_lines;
  for (const Group& group : lines.rows)
    if (group.frame->line != 0) with_lines.insert(group.frame->function);

  std::string passed_over;
  for (const Group& group : group_by(selection, {Dimension::function}).rows) {
    const FunctionInfo& function = profile.functions[group.frame->function];
    if (with_lines.contains(group.frame->function)) {
      if (!passed_over.empty())
        notes.push_back(
            fmt::format("The hottest function is {}, but it has no lines: compile it with -g.", passed_over));
      return function.name;
    }
    const ModuleInfo& module = profile.modules[function.module];
    if (passed_over.empty() && !module.is_label)
      passed_over = fmt::format("{} in {}", function.name, module.name);
  }
  throw Error("no sampled function has source lines: compile with -g");
}

}  // namespace

Report source_view(const Selection& selection, const std::string& function, const SearchPaths& search,
                   size_t limit) {
  const Profile& profile = selection.profile();
  const Groups groups = group_by(selection, {Dimension::function, Dimension::line});
  Report report(selection);
  const std::string name = function.empty() ? hottest_with_lines(selection, groups, report.notes) : function;
  const std::vector<bool> wanted = find_functions(profile, name);

  std::map<uint32_t, std::map<uint32_t, Group>> by_file;
  Inclusive without_line;
  for (const Group& group : groups.rows) {
    if (!wanted[group.frame->function]) continue;
    if (group.frame->line == 0) {
      without_line += group.total;
      continue;
    }
    const auto [line, is_new] = by_file[group.frame->file].emplace(group.frame->line, group);
    if (!is_new) {
      line->second.self += group.self;
      line->second.total += group.total;
    }
  }

  report.facts.push_back({{"function", "Function"}, name});
  const Unit unit = metric_unit(selection);
  Table table{.columns = {{"name", "Line"},
                          {"self", ""},
                          {"total", ""},
                          {"file", ""},
                          {"line", ""},
                          {"", "Self", unit},
                          {"", "Total", unit},
                          {"text", "Source", Unit::code}}};
  for (const auto& [file, timed] : by_file) {
    const std::string& path = profile.files[file];
    const Source source = read_source(path, search, profile.recordings[1].started_unix);
    if (source.lines.empty())
      report.notes.push_back(path + " is not here: name its folder with --symbol-path.");
    if (source.newer)
      report.notes.push_back(path +
                             " has changed since the recording, so its text may not match the line numbers.");
    add_file(selection, file, timed, source, table);
  }
  table.rows.resize(table.allow(table.rows.size(), limit));
  if (const double value = selection.value(without_line.amount); value > 0)
    report.notes.push_back(
        fmt::format("{:.3f}{} of it has no line: compile with -g, and keep the binary or run `analyze pack`.",
                    value, selection.metric_is_time() ? " s" : ""));
  report.tables.push_back(std::move(table));
  return report;
}

}  // namespace candor
