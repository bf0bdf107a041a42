// speedscope's JSON: one sampled profile for each thread, and one for the time that belongs to none.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "viewer-core/export/export.h"
#include "viewer-core/report/json.h"

namespace candor {
namespace {

/// A frame's number is its function's id. No function has the id 0, so that frame holds the warning.
constexpr uint32_t kWarningFrame = 0;

void write_frames(const Profile& profile, const std::string& warning, JsonWriter& json, std::FILE* out) {
  json.begin_array();
  json.value({{"name", warning}});
  for (const FunctionInfo& function : std::span(profile.functions).subspan(1)) {
    json.value({{"name", function.name}, {"file", profile.modules[function.module].path}});
    json.flush(out);
  }
  json.end_array();
}

/// `entries` are those of one thread.
void write_thread(const Selection& selection, std::span<const Entry> entries, bool under_warning,
                  JsonWriter& json, std::FILE* out) {
  const Entry& first = entries.front();
  json.begin_object();
  json.key("type").value("sampled");
  json.key("name").value(first.sampled ? thread_title(selection.profile(), first.thread)
                                       : "Time without samples");
  json.key("unit").value(selection.metric_is_time() ? "seconds" : "none");

  std::vector<const FrameInfo*> frames;
  std::vector<uint32_t> stack;
  std::vector<double> weights;
  json.key("samples").begin_array();
  for (const Entry& entry : entries) {
    selection.stack_of(entry, frames);
    stack.clear();
    if (under_warning) stack.push_back(kWarningFrame);
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) stack.push_back((*frame)->function);
    json.integers(stack);
    json.flush(out);
    weights.push_back(selection.value(entry.amounts));
  }
  json.end_array();

  json.key("weights").value(weights);
  json.key("startValue").value(0);
  json.key("endValue").value(std::accumulate(weights.begin(), weights.end(), 0.0));
  json.end_object();
}

}  // namespace

void export_speedscope(const Selection& selection, const Completeness& completeness, std::FILE* out) {
  const Profile& profile = selection.profile();
  const std::string warning = truncation_frame(completeness);
  const std::string verdict = describe_completeness(completeness).front();
  JsonWriter json;
  json.begin_object();
  json.key("$schema").value("https://www.speedscope.app/file-format-schema.json");
  json.key("exporter").value("Candor");
  json.key("name").value(fmt::format("{} ({})", profile.recordings[1].command, verdict));
  json.key("shared").begin_object();
  write_frames(profile, warning, json.key("frames"), out);
  json.end_object();

  std::vector<Entry> entries = selection.totals({.by_thread = true});
  std::erase_if(entries, [&](const Entry& entry) { return selection.value(entry.amounts) == 0; });
  // What belongs to no thread comes last.
  std::ranges::stable_sort(entries, {},
                           [](const Entry& entry) { return std::pair(entry.thread == 0, entry.thread); });
  json.key("profiles").begin_array();
  for (auto first = entries.begin(); first != entries.end();) {
    const auto last =
        std::find_if(first, entries.end(), [&](const Entry& entry) { return entry.thread != first->thread; });
    write_thread(selection, {first, last}, !warning.empty(), json, out);
    first = last;
  }
  json.end_array();
  json.end_object();
  json.flush(out);
  fmt::print(out, "\n");
}

}  // namespace candor
