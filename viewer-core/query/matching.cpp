#include "viewer-core/query/matching.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "viewer-core/query/name_outline.h"
#include "viewer-core/query/short_names.h"

namespace candor {

namespace {

constexpr size_t kMostListed = 24;
constexpr size_t kMostSuggested = 5;
constexpr size_t kLongestCompared = 120;

/// Whether `name` is a whole part of `full`, outside template arguments: `push` in `Queue<int>::push(int)`.
bool has_name_part(const std::string& full, const std::string& name) {
  if (name.empty()) return false;
  for (size_t at = full.find(name); at != std::string::npos; at = full.find(name, at + 1)) {
    const std::string_view before = std::string_view(full).substr(0, at);
    const std::string_view after = std::string_view(full).substr(at + name.size());
    const bool in_template = std::ranges::count(before, '<') != std::ranges::count(before, '>');
    const bool starts_part =
        before.empty() || before.ends_with(':') || before.ends_with(' ') || before.ends_with('.');
    const bool ends_part = after.empty() || after[0] == '(' || after[0] == '<' || after[0] == '.' ||
                           after.starts_with(" or ") || after.starts_with(" [line ");
    if (!in_template && starts_part && ends_part) return true;
  }
  return false;
}

/// Whether `shown` is `name` with `…` or `...` in place of any parts of it.
bool is_elided_form(std::string_view shown, const std::string& name) {
  std::string pattern;
  for (size_t at = 0; at < shown.size();) {
    const bool is_gap = shown.substr(at).starts_with(kEllipsis) || shown.substr(at).starts_with("...");
    pattern += is_gap ? std::string("*") : std::string{'\\', shown[at]};
    at += is_gap ? kEllipsis.size() : 1;
  }
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

/// How many letters of `wanted` must change for it to be a part of `name`, whatever their case.
size_t distance_to_part(std::string_view wanted, std::string_view name) {
  std::vector<size_t> costs(wanted.size() + 1);  // For each start of `wanted`
  std::iota(costs.begin(), costs.end(), 0);
  size_t least = costs.back();
  for (const char letter : name) {
    size_t diagonal = 0;
    for (size_t i = 1; i < costs.size(); ++i) {
      const bool differs = std::tolower(wanted[i - 1] & 0xff) != std::tolower(letter & 0xff);
      diagonal = std::exchange(costs[i], std::min({costs[i] + 1, costs[i - 1] + 1, diagonal + differs}));
    }
    least = std::min(least, costs.back());
  }
  return least;
}

[[noreturn]] void suggest_nearest(const Profile& profile, const ShortNames& names,
                                  const std::string& wanted) {
  const std::string bare = bare_name(wanted).substr(0, kLongestCompared);
  std::set<std::tuple<size_t, bool, size_t, std::string>> ranking;
  for (const FunctionInfo& function : profile.functions) {
    const ModuleInfo& module = profile.modules[function.module];
    if (function.name.empty() || module.is_label) continue;
    const std::string other = bare_name(function.name).substr(0, kLongestCompared);
    ranking.emplace(distance_to_part(bare, other), module.is_system, other.size(), names.of(function.name));
    if (ranking.size() > kMostSuggested) ranking.erase(std::prev(ranking.end()));
  }
  std::vector<std::string> nearest;
  nearest.reserve(ranking.size());
  for (const auto& entry : ranking) nearest.push_back(std::get<std::string>(entry));
  throw Error(
      fmt::format("--function '{}' matches nothing; the nearest are: {}", wanted, fmt::join(nearest, "; ")));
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
  std::optional<ShortNames> names;
  const auto shortened = [&](const std::string& full) -> const std::string& {
    return (names ? *names : names.emplace(profile)).of(full);
  };
  std::string with_ellipses = name;
  for (size_t at = 0; (at = with_ellipses.find("...")) != name.npos;) with_ellipses.replace(at, 3, kEllipsis);

  // From the strictest; the first that finds anything decides.
  const std::function<bool(const std::string&)> meanings[] = {
      [&](const std::string& full) { return full == name; },
      [&](const std::string& full) { return shortened(full) == with_ellipses; },
      [&](const std::string& full) {
        return has_name_part(full, name) || has_name_part(bare_name(full), name);
      },
      [&](const std::string& full) { return has_name_part(shortened(full), with_ellipses); },
      [&](const std::string& full) { return name_matches(name, full); },
      [&](const std::string& full) { return is_elided_form(name, shortened(full)); }};
  std::vector<bool> found(profile.functions.size());
  for (const auto& means : meanings) {
    for (size_t id = 1; id < found.size(); ++id) found[id] = means(profile.functions[id].name);
    if (std::count(found.begin(), found.end(), true) > 0) return found;
  }
  suggest_nearest(profile, ShortNames(profile), name);
}

}  // namespace candor
