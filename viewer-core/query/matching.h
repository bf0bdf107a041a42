// Matches what users type against the names in a profile.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "schemas/base/text.h"
#include "viewer-core/query/profile.h"

namespace candor {

/// Throws an Error that lists what exists.
[[noreturn]] void refuse(std::string_view option, std::string_view wanted,
                         const std::set<std::string>& existing);

/// As it is, or as a shell pattern.
bool name_matches(const std::string& pattern, const std::string& name);
/// `3` or `0-3`.
bool range_holds(std::string_view range, int64_t number);

/// The ids of the functions that `name` means: by its whole name, its short name, its name without
/// parameters, or as a pattern. Throws if there is none, and lists the nearest names.
std::vector<bool> find_functions(const Profile& profile, const std::string& name);

/// Marks the rows of `table` that the filters choose, or returns nothing if there are no filters.
template <class Row, class Matches, class Label>
std::vector<bool> choose(std::string_view option, const std::vector<std::string>& filters,
                         const std::vector<Row>& table, Matches matches, Label label) {
  std::vector<bool> chosen(filters.empty() ? 0 : table.size());
  const auto mark = [&](std::string_view wanted) {
    const std::string pattern(wanted);
    bool any = false;
    for (size_t id = 1; id < table.size(); ++id) {
      if (!matches(pattern, table[id])) continue;
      chosen[id] = true;
      any = true;
    }
    return any;
  };
  for (const std::string& filter : filters) {
    // A name may hold a comma, so the filter is tried whole before it is taken for a list.
    if (mark(filter)) continue;
    std::vector<std::string_view> parts = split(filter, ',');
    if (parts.empty()) parts.emplace_back();
    for (const std::string_view part : parts) {
      if (mark(trim(part))) continue;
      std::set<std::string> existing;
      for (size_t id = 1; id < table.size(); ++id) existing.insert(label(table[id]));
      existing.erase("");
      refuse(option, part, existing);
    }
  }
  return chosen;
}

}  // namespace candor
