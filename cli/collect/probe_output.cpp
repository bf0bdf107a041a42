#include "cli/collect/probe_output.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <nlohmann/json.hpp>

#include "schemas/base/text.h"

namespace candor {

void print_probe_text(const MachineReport& report) {
  for (const auto& [title, list] :
       {std::pair{"Samplers", &report.samplers}, std::pair{"Features", &report.features}}) {
    fmt::print("{}\n", title);
    for (const Capability& entry : *list)
      fmt::print("  {:18} {}\n", entry.name, entry.available ? "yes" : "no: " + printable(entry.remedy));
  }
  if (report.ring_bytes > 0)
    fmt::print(
        "Limits\n  {:18} {} for each CPU; without privilege, `ulimit -l` limits it\n  {:18} {}\n"
        "  {:18} {} Hz (kernel.perf_event_max_sample_rate)\n",
        "ring", format_size(report.ring_bytes), "stack window", format_size(report.window_bytes), "top rate",
        report.top_rate);
  std::map<std::string, std::vector<std::string>> by_remedy;
  for (const Capability& event : report.events) by_remedy[event.remedy].push_back(event.name);
  for (const auto& [remedy, names] : by_remedy) {
    fmt::print("{}\n", remedy.empty() ? "Events that work" : "Events that do not: " + remedy);
    constexpr size_t kPerLine = 3;
    for (size_t i = 0; i < names.size(); i += kPerLine)
      fmt::print(
          "  {}\n",
          trim(fmt::format(
              "{:26}", fmt::join(std::span(names).subspan(i, std::min(kPerLine, names.size() - i)), ""))));
  }
}

void print_probe_json(const MachineReport& report) {
  using Json = nlohmann::ordered_json;
  const auto to_json = [](const std::vector<Capability>& list) {
    Json object = Json::object();
    for (const Capability& entry : list)
      object[entry.name] = {{"available", entry.available}, {"remedy", entry.remedy}};
    return object;
  };
  const Json all{{"samplers", to_json(report.samplers)}, {"features", to_json(report.features)},
                 {"ring_bytes", report.ring_bytes},      {"stack_window_bytes", report.window_bytes},
                 {"top_rate", report.top_rate},          {"events", to_json(report.events)}};
  fmt::print("{}\n", all.dump(1, ' ', true, Json::error_handler_t::replace));
}

}  // namespace candor
