// Why stacks are partial, and where they stop.
#include <fmt/format.h>

#include <map>
#include <set>

#include "viewer-core/report/views.h"

namespace candor {

Report stacks_view(const Selection& selection, size_t limit) {
  const Profile& profile = selection.profile();
  using Stop = std::pair<StackEnd, uint32_t>;  // Why the unwinding stopped, and in which function
  std::map<Stop, Amounts> by_reason;
  double whole = 0;
  for (const Entry& entry : selection.totals()) {
    if (!entry.sampled || selection.value(entry.amounts) == 0) continue;
    whole += selection.value(entry.amounts);
    if (kind_of(entry.end) != StackKind::partial) continue;
    uint32_t outermost = entry.stack;
    while (profile.stacks[outermost].parent != 0) outermost = profile.stacks[outermost].parent;
    const FrameInfo& frame = profile.frames_at(profile.stacks[outermost].location).back();
    by_reason[{entry.end, frame.function}] += entry.amounts;
  }
  std::vector<std::pair<Stop, Amounts>> ranked(by_reason.begin(), by_reason.end());
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const auto& row) { return selection.value(row.second); });

  Report report(selection);
  Table table{.title = "Where partial stacks stop",
              .columns = {{"name", "Function", Unit::function},
                          {"self", "Time", metric_unit(selection), true},
                          {"total", ""},
                          {"share", "Share", Unit::share},
                          {"samples", ""},
                          {"module", "Module"},
                          {"reason", "Reason"},
                          {"remedy", ""}}};
  std::set<StackEnd> explained;
  for (const auto& [key, amounts] : std::span(ranked).first(table.allow(ranked.size(), limit))) {
    const auto [end, function_id] = key;
    const FunctionInfo& function = profile.functions[function_id];
    const StackEndInfo& reason = describe(end);
    const double value = selection.value(amounts);
    table.rows.push_back({function.name, value, value, value / whole, amounts.samples,
                          profile.modules[function.module].name, std::string(reason.name),
                          std::string(reason.cure)});
    if (explained.insert(end).second) report.notes.push_back(fmt::format("{}: {}", reason.name, reason.cure));
  }
  if (ranked.empty()) report.notes.emplace_back("Every stack reaches its root.");
  report.tables.push_back(std::move(table));
  return report;
}

}  // namespace candor
