#include "viewer-core/export/export.h"

#include <fmt/format.h>

namespace candor {

std::string truncation_frame(const Completeness& completeness) {
  return completeness.truncated() ? fmt::format("[TRUNCATED: {}]", completeness.causes(Severity::truncated))
                                  : "";
}

std::vector<std::string> describe_completeness(const Completeness& completeness) {
  std::vector<std::string> lines{fmt::format("completeness: {}", completeness.verdict())};
  if (completeness.joined() > 0) lines.push_back(completeness.joined_clause("samples: "));
  for (const Warning& warning : completeness.warnings())
    lines.push_back(fmt::format("{}: {} {}", describe(warning.cause).name, warning.message, warning.remedy));
  return lines;
}

std::string thread_title(const Profile& profile, uint32_t thread) {
  const ThreadInfo& info = profile.threads[thread];
  const auto rank = profile.processes[info.process].rank;
  return fmt::format("{}{} {}", rank ? fmt::format("rank {}: ", *rank) : "", info.name, info.tid);
}

}  // namespace candor
