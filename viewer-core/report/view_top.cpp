// `top`, `tree` and `callers`.
#include <fmt/format.h>

#include <utility>

#include "schemas/base/units.h"
#include "viewer-core/report/views.h"

namespace candor {
namespace {

constexpr size_t kDeepestIndent = 32;

double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }

/// Builds columns and cells together, so that they cannot get out of step.
class RowBuilder {
 public:
  explicit RowBuilder(Table& table) : table_(table) {}
  void add(Column column, Cell cell) {
    if (!columns_known_) table_.columns.push_back(std::move(column));
    row_.push_back(std::move(cell));
  }
  /// The first row only defines the columns.
  void end_row() {
    if (std::exchange(columns_known_, true)) table_.rows.push_back(row_);
    row_.clear();
  }

 private:
  Table& table_;
  std::vector<Cell> row_;
  bool columns_known_ = false;
};

void add_names(RowBuilder& row, const Profile& profile, const Group& group,
               const std::vector<Dimension>& dimensions) {
  const auto has = [&](Dimension dimension) { return std::ranges::count(dimensions, dimension) > 0; };
  const bool sampled = group.example.sampled;
  const ModuleInfo& module = profile.module_of(*group.frame);
  const ThreadInfo& thread = profile.threads[group.example.thread];
  for (const Dimension dimension : dimensions) {
    const std::string key(kDimensionNames[static_cast<size_t>(dimension)]);
    std::string title = key;
    title[0] = static_cast<char>(std::toupper(title[0]));
    row.add({dimensions.size() > 1 ? key : "", title}, label_of(profile, group, dimension));
  }
  if (has(Dimension::function) && !has(Dimension::module))
    row.add({"module", "Module", Unit::plain, true}, module.is_label ? Cell() : module.name);
  if (has(Dimension::module)) row.add({"path", ""}, module.is_label ? Cell() : module.path);
  if (has(Dimension::line)) {
    row.add({"file", ""}, group.frame->line != 0 ? profile.files[group.frame->file] : Cell());
    row.add({"line_number", ""}, group.frame->line != 0 ? int64_t{group.frame->line} : Cell());
  }
  if (has(Dimension::thread) || has(Dimension::process))
    row.add({"pid", "PID"}, sampled ? profile.processes[thread.process].pid : Cell());
  if (has(Dimension::thread)) {
    row.add({"tid", "TID"}, sampled ? thread.tid : Cell());
    row.add({"preempted", "Preempted", Unit::seconds, true},
            sampled ? to_seconds(group.self.preempted) : Cell());
  }
}

void add_counters(RowBuilder& row, const Profile& profile, const Group& group) {
  const auto count = [&](std::string_view event) -> std::optional<int64_t> {
    const size_t column = std::ranges::find(profile.events, event) - profile.events.begin();
    if (column >= std::min(profile.events.size(), kMaxCounters) || !group.example.sampled)
      return std::nullopt;
    return group.self.counters[column];
  };
  for (const std::string& event : profile.events)
    row.add({event, event, Unit::count}, count(event) ? count(event).value_or(0) : Cell());
  if (std::ranges::count(profile.events, "cycles") == 0 ||
      std::ranges::count(profile.events, "instructions") == 0)
    return;
  const auto cycles = static_cast<double>(count("cycles").value_or(0));
  row.add({"ipc", "IPC", Unit::ratio},
          cycles > 0 ? static_cast<double>(count("instructions").value_or(0)) / cycles : Cell());
}

void note_blame(const Selection& selection, Report& report) {
  if (!selection.metric_is_blame()) return;
  report.notes.emplace_back(
      "Blame is inferred: each moment's waiting goes to the code that was not waiting, or that held the "
      "lock.");
  if (std::ranges::none_of(selection.profile().recordings, &RecordingInfo::waits))
    report.notes.emplace_back("Waiting for mutexes, and the code behind [blocked], need `collect --waits`.");
}

}  // namespace

Report::Report(const Selection& selection) : completeness(selection) {
  const Query& query = selection.query();
  facts.push_back({{"metric", query.metric == "cpu" ? "" : "Metric"}, query.metric});
  if (!selection.has_time_range()) return;
  facts.push_back({{"from", "From", Unit::seconds}, to_seconds(selection.from())});
  facts.push_back({{"to", "To", Unit::seconds}, to_seconds(selection.to())});
}

Severity Report::severity() const {
  Severity worst = completeness.severity();
  for (const Baseline& baseline : baselines) worst = std::max(worst, baseline.completeness.severity());
  return worst;
}

Unit metric_unit(const Selection& selection) {
  return selection.metric_is_time() ? Unit::seconds : Unit::count;
}

Table top_table(const Selection& selection, const Groups& groups, const std::vector<Dimension>& dimensions,
                size_t limit) {
  const Profile& profile = selection.profile();
  const double whole = selection.value(groups.all);
  const double sampled = selection.value(groups.sampled);
  const auto has = [&](Dimension dimension) { return std::ranges::count(dimensions, dimension) > 0; };
  // Only code and regions nest, so that a total can differ from self.
  const bool has_callers =
      has(Dimension::function) || has(Dimension::module) || has(Dimension::line) || has(Dimension::region);
  Table table;
  RowBuilder row(table);
  const auto add_row = [&](const Group& group) {
    std::vector<std::string> labels;
    labels.reserve(dimensions.size());
    for (const Dimension dimension : dimensions) labels.push_back(label_of(profile, group, dimension));
    if (!group.example.sampled) labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    const double self = selection.value(group.self);
    const double total = selection.value(group.total.amount);
    // The interval is for the sampled part; what was not sampled is measured, not estimated.
    const bool estimated = group.example.sampled && selection.metric_is_time() &&
                           selection.query().metric != "wait" && !selection.metric_is_blame();
    const double samples = effective_samples(group.self, groups.sampled);
    const Interval interval = sampling_interval(std::min(share_of(self, sampled), 1.0), samples);
    const double low = interval.low * share_of(sampled, whole);
    const double high = std::max(interval.high * share_of(sampled, whole), share_of(self, whole));

    row.add({"name", ""}, fmt::format("{}", fmt::join(labels, " | ")));
    row.add({"self", "Self", metric_unit(selection)}, self);
    row.add({"total", has_callers ? "Total" : "", metric_unit(selection), true}, total);
    row.add({"share", "Self %", Unit::share}, share_of(self, whole));
    row.add({"", "95% interval", Unit::share},
            estimated ? fmt::format("{:.1f}-{:.1f}%", low * 100, high * 100) : Cell());
    row.add({"share_low", ""}, estimated ? low : Cell());
    row.add({"share_high", ""}, estimated ? high : Cell());
    row.add({"samples", ""}, group.self.samples);
    if (counts_regions(dimensions)) {
      row.add({"count", "Count", Unit::count}, group.self.regions);
      row.add({"elapsed", "Elapsed", Unit::seconds, true}, to_seconds(group.self.in_regions));
    }
    add_counters(row, profile, group);
    add_names(row, profile, group, dimensions);
    row.end_row();
  };
  const Group placeholder{.frame = profile.frames.data()};
  add_row(placeholder);  // Defines the columns, even where there is no group
  for (const Group& group : std::span(groups.rows).first(table.allow(groups.rows.size(), limit)))
    add_row(group);
  return table;
}

Report top_view(const Selection& selection, const std::vector<Dimension>& dimensions, size_t limit) {
  Report report(selection);
  report.tables.push_back(top_table(selection, group_by(selection, dimensions), dimensions, limit));
  if (report.tables[0].rows.empty() && selection.is_filtered())
    report.notes.emplace_back("No sample passes all the filters.");
  note_blame(selection, report);
  return report;
}

Report tree_view(const Selection& selection, Direction direction, const std::string& function, size_t limit) {
  const Profile& profile = selection.profile();
  const CallTree tree = build_call_tree(
      selection, direction, function.empty() ? std::vector<bool>() : find_functions(profile, function));
  const Unit unit = metric_unit(selection);
  Table table{.columns = {{"name", ""},
                          {"self", "Self", unit, true},
                          {"total", "Total", unit},
                          {"share", "Total %", Unit::share},
                          {"depth", ""},
                          {"id", ""},
                          {"parent", ""},
                          {"module", ""},
                          {"", direction == Direction::top_down ? "Function, and what it calls"
                                                                : "Function, and its callers"}}};
  table.allow(tree.nodes.size() - 1, limit);
  for (const uint32_t id : tree.in_display_order(limit)) {
    const CallNode& node = tree.nodes[id];
    const FunctionInfo& called = profile.functions[node.function];
    const std::string indent = node.depth < kDeepestIndent
                                   ? std::string(node.depth, ' ')
                                   : fmt::format("{:>{}} ", node.depth, kDeepestIndent - 1);
    table.rows.push_back({called.name, node.self, node.total, share_of(node.total, tree.whole),
                          int64_t{node.depth}, int64_t{id}, node.parent != 0 ? int64_t{node.parent} : Cell(),
                          profile.modules[called.module].name, indent + called.name});
  }
  Report report(selection);
  report.tables.push_back(std::move(table));
  note_blame(selection, report);
  return report;
}

}  // namespace candor
