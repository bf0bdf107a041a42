// speedscope's JSON: one sampled profile for each thread, and one for the time that belongs to none.
#include <fmt/format.h>

#include <algorithm>

#include "viewer-core/export/export.h"
#include "viewer-core/report/report.h"

namespace candor {

void export_speedscope(const Selection& selection, const Completeness& completeness, std::FILE* out) {
  const Profile& profile = selection.profile();
  // A frame's number is its function's id, and the unused id 0 is the warning.
  const std::string warning = truncation_frame(completeness);
  fmt::print(
      out,
      R"({{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"Candor","name":{},"shared":{{"frames":[{{"name":{}}})",
      json_string(
          fmt::format("{} ({})", profile.recordings[1].command, describe_completeness(completeness)[0])),
      json_string(warning));
  for (const FunctionInfo& function : std::span(profile.functions).subspan(1))
    fmt::print(out, ",\n{{\"name\":{},\"file\":{}}}", json_string(function.name),
               json_string(profile.modules[function.module].path));
  fmt::print(out, "]}},\n\"profiles\":[");

  std::vector<Entry> entries = selection.totals({.by_thread = true});
  std::erase_if(entries, [&](const Entry& entry) { return selection.value(entry.amounts) == 0; });
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.thread - 1; });
  std::vector<const FrameInfo*> frames;
  for (auto first = entries.begin(), last = first; first != entries.end(); first = last) {
    const std::string name = first->sampled ? thread_title(profile, first->thread) : "Time without samples";
    fmt::print(out, R"({}{{"type":"sampled","name":{},"unit":"{}","samples":[)",
               first == entries.begin() ? "" : ",\n", json_string(name),
               selection.metric_is_time() ? "seconds" : "none");
    std::vector<double> weights;
    double total = 0;
    for (; last != entries.end() && last->thread == first->thread; ++last) {
      selection.stack_of(*last, frames);
      std::vector<uint32_t> stack(warning.empty() ? 0 : 1);
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) stack.push_back((*frame)->function);
      fmt::print(out, "{}[{}]", last == first ? "" : ",\n", fmt::join(stack, ","));
      total += weights.emplace_back(selection.value(last->amounts));
    }
    fmt::print(out, R"(],"weights":[{}],"startValue":0,"endValue":{}}})", fmt::join(weights, ","), total);
  }
  fmt::print(out, "]}}\n");
}

}  // namespace candor
