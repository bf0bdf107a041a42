#include "viewer-core/symbols/function_names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "viewer-core/symbols/demangle.h"

namespace candor {
namespace {

constexpr size_t kMostCandidatesShown = 8;

/// `name` for `name.12`.
std::string_view without_number(std::string_view symbol) {
  const size_t dot = symbol.find_last_not_of("0123456789");
  const bool is_numbered = dot != symbol.npos && dot + 1 < symbol.size() && symbol[dot] == '.';
  return is_numbered ? symbol.substr(0, dot) : symbol;
}

}  // namespace

std::string_view without_cold_suffix(std::string_view symbol) {
  constexpr std::string_view kCold = ".cold";
  const std::string_view stem = without_number(symbol);
  return stem.ends_with(kCold) && stem != kCold ? stem.substr(0, stem.size() - kCold.size()) : symbol;
}

bool is_numbered_form(std::string_view symbol, std::string_view scoped) {
  const std::string_view stem = without_number(symbol);
  return stem != symbol && scoped.ends_with(fmt::format("::{}", stem));
}

std::vector<std::string> functions_of(const Symbol& symbol, bool has_cold_parts) {
  std::vector<std::string> functions;
  for (const std::string_view name : symbol.names()) {
    // The variants of a constructor or destructor read the same.
    std::string function = demangle(std::string(has_cold_parts ? without_cold_suffix(name) : name));
    if (std::ranges::count(functions, function) == 0) functions.push_back(std::move(function));
  }
  return functions;
}

std::string one_of(const std::vector<std::string>& candidates) {
  const size_t shown = std::min(candidates.size(), kMostCandidatesShown);
  const std::string list = fmt::format("{}", fmt::join(std::span(candidates).first(shown), " or "));
  return shown == candidates.size() ? list : fmt::format("{} or {} more", list, candidates.size() - shown);
}

}  // namespace candor
