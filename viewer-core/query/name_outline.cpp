#include "viewer-core/query/name_outline.h"

#include <algorithm>

namespace candor {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kOperator = "operator";
constexpr std::string_view kAnonymous = "(anonymous namespace)";
constexpr std::string_view kNoise[] = {"(anonymous namespace)::", "__cxx11::", "[abi:cxx11]"};

/// The length of text at `at` whose brackets enclose no arguments, such as `operator<<` or `->`. Otherwise
/// zero.
size_t literal_length(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with(kAnonymous)) return kAnonymous.size();
  if (rest.starts_with("->")) return 2;
  if (!rest.starts_with(kOperator)) return 0;
  for (const std::string_view sign : {"()", "<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "->", "<", ">", ","})
    if (rest.substr(kOperator.size()).starts_with(sign)) return kOperator.size() + sign.size();
  return 0;
}

/// The position of the first of `wanted` from `at` on that is outside all brackets which open from there.
size_t find_outside_brackets(std::string_view text, size_t at, std::string_view wanted) {
  std::string open;
  for (; at < text.size(); ++at) {
    if (const size_t length = literal_length(text, at)) {
      at += length - 1;
      continue;
    }
    const char c = text[at];
    if (open.empty() && wanted.find(c) != kNone) return at;
    if (c == '<' || c == '(' || c == '{' || c == '[') open += c;
    // In an expression, `<` and `>` need not pair.
    if (c == '>' && open.ends_with('<')) open.pop_back();
    if (c == ')' || c == '}' || c == ']') open.resize(std::min(open.size(), open.find_last_not_of('<')));
  }
  return kNone;
}

/// Only the instances of a function template have one in their names.
std::string_view without_return_type(std::string_view name) {
  size_t start = 0;
  for (size_t space = find_outside_brackets(name, 0, " "); space != kNone;
       space = find_outside_brackets(name, space + 1, " ")) {
    const std::string_view word = name.substr(start, space - start);
    const size_t parameters = find_outside_brackets(word, 0, "(");
    const bool is_decltype = word.starts_with('(') && name.starts_with("decltype");
    const bool is_name =
        (parameters != kNone && !is_decltype && word.find('}') == kNone) || word.find(kOperator) != kNone;
    if (is_name) break;
    start = space + 1;
  }
  const std::string_view rest = name.substr(start);
  const size_t parameters = find_outside_brackets(rest, 0, "(");
  const bool is_template = parameters != kNone && rest.find(">(") != kNone;
  return is_template ? rest : name;
}

}  // namespace

NameOutline::NameOutline(std::string_view name) : parts_(parts_of(without_return_type(name))) {}

std::vector<NameOutline::Part> NameOutline::parts_of(std::string_view text) {
  std::vector<Part> parts;
  while (!text.empty()) {
    const size_t opening = find_outside_brackets(text, 0, "<(");
    if (opening == kNone) break;
    // A name that was cut lacks its closing brackets.
    const size_t closing =
        std::min(find_outside_brackets(text, opening + 1, text[opening] == '<' ? ">" : ")"), text.size());
    parts.push_back({text.substr(0, opening + 1)});
    if (closing > opening + 1) parts.push_back({text.substr(opening + 1, closing - opening - 1), true});
    parts.push_back({text[opening] == '<' ? ">" : ")"});
    text.remove_prefix(std::min(closing + 1, text.size()));
  }
  if (!text.empty()) parts.push_back({text});
  return parts;
}

std::string NameOutline::text() const {
  const std::string gap_and_comma = std::string(kEllipsis) + ", ";
  std::string text;
  for (const Part& part : parts_) {
    if (part.hidden && text.ends_with(gap_and_comma))
      text.resize(text.size() - 2);
    else
      text += part.hidden ? kEllipsis : part.text;
  }
  for (const std::string_view noise : kNoise)
    for (size_t at = text.find(noise); at != kNone; at = text.find(noise, at)) text.erase(at, noise.size());
  return text;
}

size_t NameOutline::first_difference(const NameOutline& other) const {
  return std::ranges::mismatch(parts_, other.parts_).in1 - parts_.begin();
}

bool NameOutline::open(size_t position) {
  const auto from = parts_.begin() + static_cast<std::ptrdiff_t>(std::min(position, parts_.size()));
  const auto part = std::ranges::find(from, parts_.end(), true, &Part::hidden);
  if (part == parts_.end()) return false;
  std::string_view rest = part->text;
  std::vector<Part> opened;
  for (size_t comma = 0; (comma = find_outside_brackets(rest, 0, ",")) != kNone;) {
    opened.insert(opened.end(), {{rest.substr(0, comma), true}, {", "}});
    rest.remove_prefix(std::min(comma + 2, rest.size()));
  }
  while (rest.ends_with(' ')) rest.remove_suffix(1);
  if (opened.empty())
    opened = parts_of(rest);
  else
    opened.push_back({rest, true});
  parts_.insert(parts_.erase(part), opened.begin(), opened.end());
  return true;
}

std::string bare_name(std::string_view name) {
  if (name.find_first_of("<(") == kNone) return std::string(name);
  std::string_view rest = without_return_type(name);
  std::string bare;
  for (size_t opening = 0; (opening = find_outside_brackets(rest, 0, "<(")) != kNone;) {
    bare += rest.substr(0, opening);
    const size_t closing = find_outside_brackets(rest, opening + 1, rest[opening] == '<' ? ">" : ")");
    rest.remove_prefix(closing == kNone ? rest.size() : closing + 1);
  }
  return bare.append(rest.substr(0, rest.find(" const")));
}

}  // namespace candor
