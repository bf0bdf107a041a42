#include "schemas/base/text.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <span>

namespace candor {

std::string printable(std::string_view bytes) {
  const std::string quoted = fmt::format("{:?}", bytes);
  std::string text;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    // The surrounding quotes are left out, so those inside need no backslash.
    const bool escaped = quoted[i] == '\\';
    i += escaped;
    if (escaped && quoted[i] != '"') text += '\\';
    text += quoted[i];
  }
  return text;
}

std::string shell_word(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) ||
           std::string_view("_-+=/.,:@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string(R"('"'"')") : std::string(1, c);
  return quoted + "'";
}

bool matches_any(std::string_view patterns, std::string_view text) {
  // It runs several times for each instruction that is decoded, so most patterns must fail at once.
  for (size_t start = 0, end = 0; start < patterns.size(); start = end + 1) {
    end = std::min(patterns.find(' ', start), patterns.size());
    const char first = patterns[start];
    if (first != '*' && first != '?' && first != '[' && !text.starts_with(first)) continue;
    const std::string pattern(patterns.substr(start, end - start));
    if (fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0) return true;
  }
  return false;
}

bool is_source_file(std::string_view path) {
  return matches_any("*.[cCfF] *.cc *.cpp *.cxx *.cu *.[fF][0-9][0-9] *.for *.go *.rs", path);
}

std::string shortened_command(std::string_view command, size_t limit) {
  constexpr std::string_view kGap = " ...";
  const std::vector<std::string_view> words = split(command, ' ');
  if (command.size() <= limit || words.empty()) return std::string(command.substr(0, limit));
  const auto last_part = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };

  std::vector<std::string_view> kept(words.size());
  kept[0] = last_part(words[0]).substr(0, limit - kGap.size());
  size_t room = limit - kGap.size() - kept[0].size();
  std::set<std::string_view> files;
  for (const bool only_sources : {true, false})
    for (size_t i = 1; i < words.size(); ++i) {
      const std::string_view name = last_part(words[i]);
      const bool is_file = only_sources ? is_source_file(name) : matches_any("*.[a-zA-Z]*", name);
      if (!is_file || words[i].starts_with('-') || name.starts_with('.') || files.contains(name)) continue;
      const size_t around = kGap.size() + 1;
      const std::string_view word = words[i].size() + around <= room ? words[i] : name;
      if (word.size() + around > room) continue;
      files.insert(name);
      kept[i] = word;
      room -= word.size() + around;
    }

  std::string text(kept[0]);
  for (size_t i = 1; i < kept.size(); ++i) {
    if (!kept[i].empty()) text.append(" ").append(kept[i]);
    if (kept[i].empty() && !kept[i - 1].empty()) text += kGap;
  }
  return text;
}

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return text;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  constexpr size_t kUsualParts = 8;
  std::vector<std::string_view> parts;
  parts.reserve(kUsualParts);
  while (!text.empty()) {
    const size_t length = std::min(text.find(separator), text.size());
    if (length > 0) parts.push_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return parts;
}

}  // namespace candor
