// Splitting text, and making users' bytes safe to print.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace candor {

/// `bytes` as one line of valid UTF-8, with control characters and stray bytes as backslash escapes.
std::string printable(std::string_view bytes);

/// `word` as a shell would need it typed.
std::string shell_word(std::string_view word);

std::string to_hex(std::string_view bytes);

std::string_view trim(std::string_view text);

/// The parts of `text` between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The number that is all of `text`.
template <class Number = uint64_t>
std::optional<Number> to_number(std::string_view text, int base = 10) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

}  // namespace candor
