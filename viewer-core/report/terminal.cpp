#include "viewer-core/report/terminal.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "schemas/base/text.h"

namespace candor {

/// fmt tells that only through how much it pads.
size_t width_of(std::string_view text) {
  const size_t wide_enough = 2 * text.size();
  const size_t padding = fmt::formatted_size("{:{}}", text, wide_enough) - text.size();
  return wide_enough - padding;
}

std::string painted(std::string_view text, std::string_view colour, const TextStyle& style) {
  return style.colour ? fmt::format("\x1b[{}m{}\x1b[0m", colour, text) : std::string(text);
}

std::string head_of(std::string_view text, size_t width) {
  std::string head = fmt::format("{:.{}}", text, std::max<size_t>(width, 1));
  for (size_t length = width; width_of(head) > width && length > 1;)
    head = fmt::format("{:.{}}", text, --length);
  return head;
}

std::string whole_tokens_of(std::string_view text, size_t width) {
  const auto is_in_word = [](char c) { return std::isalnum(c & 0xff) || c == '_' || (c & 0x80) != 0; };
  std::string head = head_of(text, width);
  const auto splits_token = [&](size_t end) {
    return end < text.size() &&
           ((is_in_word(text[end - 1]) && is_in_word(text[end])) || text.substr(end - 1, 2) == "::");
  };
  size_t end = head.size();
  while (end > 0 && splits_token(end)) --end;
  if (end > 0) head.resize(end);
  return head;
}

void print_wrapped(std::string_view lead, std::string_view bytes, const TextStyle& style, std::FILE* out,
                   std::string_view colour) {
  const size_t width = std::clamp(style.width == 0 ? kProseWidth : style.width, lead.size() + 1, kProseWidth);
  const std::string text = printable(bytes);
  std::string line(lead);
  size_t used = 0;
  const auto end_line = [&] {
    fmt::print(out, "{}\n", colour.empty() ? line : painted(line, colour, style));
    line.assign(lead.size(), ' ');
    used = 0;
  };
  const size_t room = width - lead.size();
  for (std::string_view word : split(text, ' ')) {
    if (used > 0 && style.width != 0 && used + 1 + width_of(word) > room) end_line();
    while (style.width != 0 && width_of(word) > room) {
      const std::string head = whole_tokens_of(word, room);
      line += head;
      word.remove_prefix(head.size());
      end_line();
    }
    if (used > 0) {
      line += ' ';
      ++used;
    }
    line += word;
    used += width_of(word);
  }
  end_line();
}

}  // namespace candor
