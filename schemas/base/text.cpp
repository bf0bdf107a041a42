#include "schemas/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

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

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpace)));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t length = std::min(text.find(separator), text.size());
    if (length > 0) parts.push_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return parts;
}

}  // namespace candor
