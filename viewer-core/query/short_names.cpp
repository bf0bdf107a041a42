#include "viewer-core/query/short_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "schemas/base/file.h"
#include "viewer-core/query/name_outline.h"

namespace candor {
namespace {

constexpr size_t kLongestWholeName = 40;
constexpr size_t kLongestOpenedName = 100;
constexpr int kMostOpenings = 12;

struct Candidate {
  const std::string* name;
  std::string place;  // Of a lambda
  NameOutline outline;
  std::string text;

  /// `f(…)::{lambda(int)#1}::operator()(…) const` becomes `f(…)::{lambda at f.cpp:12}`.
  void write_text() {
    text = outline.text();
    const size_t call = place.empty() ? text.npos : text.rfind("::operator()");
    if (call == text.npos) return;
    const size_t type = text.rfind(text[call - 1] == '}' ? "{" : "$_", call);
    if (type == text.npos) return;
    const size_t clone = std::min(text.find(" [clone ", call), text.size());
    text.replace(type, clone - type, fmt::format("{{lambda at {}}}", place));
  }
};

/// Opens what differs among candidates that read the same, until they do not. Where that gets too long, a
/// hash of the name has to do.
void tell_apart(std::span<Candidate> candidates, int openings = 0) {
  std::ranges::sort(candidates, {}, &Candidate::text);
  for (auto first = candidates.begin(), last = first; first != candidates.end(); first = last) {
    last = std::find_if(first, candidates.end(),
                        [&](const Candidate& other) { return other.text != first->text; });
    const std::span<Candidate> alike(first, last);
    if (alike.size() == 1) continue;
    size_t position = SIZE_MAX;
    for (const Candidate& other : alike.subspan(1))
      position = std::min(position, other.outline.first_difference(first->outline));

    const std::string common = first->text;
    bool has_opened = false;
    for (Candidate& candidate : alike) {
      has_opened |= candidate.outline.open(position);
      candidate.write_text();
    }
    const auto is_too_long = [](const Candidate& candidate) {
      return candidate.text.size() > kLongestOpenedName;
    };
    if (has_opened && openings < kMostOpenings && std::ranges::none_of(alike, is_too_long)) {
      tell_apart(alike, openings + 1);
      continue;
    }
    for (Candidate& candidate : alike)
      candidate.text = fmt::format("{} #{:06x}", common, hash_bytes(*candidate.name) >> 40);
  }
}

}  // namespace

ShortNames::ShortNames(const Profile& profile, const std::set<std::string>& more) {
  std::unordered_set<std::string_view> taken;
  std::vector<Candidate> candidates;
  std::set<std::string_view> whole;
  const auto add = [&](const std::string& name, std::string place) {
    if (name.find_first_of("<(") == name.npos || !taken.insert(name).second) return;
    if (name.size() <= kLongestWholeName && place.empty()) {
      whole.insert(name);
      return;
    }
    candidates.push_back({&name, std::move(place), NameOutline(name)});
    candidates.back().write_text();
  };
  std::unordered_set<std::string_view> python_names;
  for (const FunctionInfo& function : profile.functions)
    if (profile.modules[function.module].is_python)
      python_names.insert(function.name);
    else
      add(function.name,
          function.lambda_line == 0
              ? ""
              : fmt::format("{}:{}", base_name(profile.files[function.file]), function.lambda_line));
  // Python has file names such as `<frozen os>`.
  for (const std::string& name : more)
    if (!name.starts_with("<frozen ") && !python_names.contains(name)) add(name, "");

  tell_apart(candidates);
  std::set<std::string_view> used = whole;
  for (const Candidate& candidate : candidates)
    if (candidate.text != *candidate.name && used.insert(candidate.text).second)
      shortened_[*candidate.name] = candidate.text;
}

const std::string& ShortNames::of(const std::string& name) const {
  const auto found = shortened_.find(name);
  return found == shortened_.end() ? name : found->second;
}

std::string ShortNames::within(std::string text) const {
  if (text.find_first_of("<(") == text.npos) return text;
  // The longest first, since one name can hold another.
  std::multimap<size_t, const std::string*, std::greater<>> found;
  for (const auto& [name, shortened] : shortened_)
    if (text.find(name) != text.npos) found.emplace(name.size(), &name);
  for (const auto& [size, name] : found)
    for (size_t at = text.find(*name); at != text.npos; at = text.find(*name, at + of(*name).size()))
      text.replace(at, size, of(*name));
  return text;
}

std::string short_name(const std::string& name) {
  return name.size() <= kLongestWholeName ? name : NameOutline(name).text();
}

}  // namespace candor
