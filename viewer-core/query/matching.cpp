#include "viewer-core/query/matching.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <functional>

namespace candor {

namespace {

constexpr size_t kMostListed = 24;

/// Whether `name` is a whole part of `full`, outside template arguments: `push` in `Queue<int>::push(int)`.
bool has_name_part(const std::string& full, const std::string& name) {
  if (name.empty()) return false;
  for (size_t at = full.find(name); at != std::string::npos; at = full.find(name, at + 1)) {
    const std::string_view before = std::string_view(full).substr(0, at);
    const std::string_view after = std::string_view(full).substr(at + name.size());
    const bool in_template = std::ranges::count(before, '<') != std::ranges::count(before, '>');
    const bool starts_part = before.empty() || before.ends_with(':') || before.ends_with(' ');
    const bool ends_part = after.empty() || after[0] == '(' || after[0] == '<' || after[0] == '.' ||
                           after.starts_with(" or ") || after.starts_with(" [line ");
    if (!in_template && starts_part && ends_part) return true;
  }
  return false;
}

}  // namespace

void refuse(std::string_view option, std::string_view wanted, const std::set<std::string>& existing) {
  std::vector<std::string> listed(existing.begin(), existing.end());
  listed.resize(std::min(listed.size(), kMostListed));
  if (existing.size() > listed.size())
    listed.push_back(fmt::format("and {} more", existing.size() - listed.size()));
  if (listed.empty()) listed.emplace_back("none");
  throw Error(
      fmt::format("{} '{}' matches nothing; this result has: {}", option, wanted, fmt::join(listed, ", ")));
}

bool name_matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

bool range_holds(std::string_view range, int64_t number) {
  const size_t dash = range.find('-');
  const auto first = to_number<int64_t>(trim(range.substr(0, dash)));
  const auto last = to_number<int64_t>(trim(range.substr(dash + 1)));
  return first && last && *first <= number && number <= *last;
}

std::vector<bool> find_functions(const Profile& profile, const std::string& name) {
  // From the strictest; the first that finds anything decides.
  const std::function<bool(const std::string&)> meanings[] = {
      [&](const std::string& full) { return full == name; },
      [&](const std::string& full) { return has_name_part(full, name); },
      [&](const std::string& full) { return name_matches(name, full); }};
  std::vector<bool> found(profile.functions.size());
  for (const auto& means : meanings) {
    for (size_t id = 1; id < found.size(); ++id) found[id] = means(profile.functions[id].name);
    if (std::count(found.begin(), found.end(), true) > 0) return found;
  }
  std::set<std::string> similar;
  std::set<std::string> all;
  for (const FunctionInfo& function : profile.functions) {
    if (function.name.empty() || profile.modules[function.module].is_label) continue;
    if (function.name.find(name) != std::string::npos) similar.insert(function.name);
    if (!profile.modules[function.module].is_system) all.insert(function.name);
  }
  refuse("--function", name, similar.empty() ? all : similar);
}

}  // namespace candor
