#include "viewer-core/report/source_lines.h"

namespace candor {

const std::vector<std::string>& SourceLines::of(const std::string& path) {
  const auto [entry, is_new] = by_path_.try_emplace(path);
  std::vector<std::string>& lines = entry->second;
  if (!is_new) return lines;
  const std::optional<SourceText> source = reader_.source(path, recorded_);
  if (!source) {
    notes_.push_back(path + " is not here: name its folder with --symbol-path.");
    return lines;
  }
  if (source->changed)
    notes_.push_back(path + " has changed since the recording, so its text may not match the line numbers.");
  lines.emplace_back();
  for (const char c : source->text) {
    if (c == '\n')
      lines.emplace_back();
    else if (c == '\t')
      lines.back() += "    ";
    else if (c != '\r')
      lines.back() += c;
  }
  return lines;
}

}  // namespace candor
