#include "collector/storage/symbol_text.h"

#include "schemas/base/text.h"
#include "schemas/base/units.h"

namespace candor {

void for_each_line(const Fd& file, const std::function<void(std::string_view)>& visit) {
  constexpr uint64_t kMaxFileBytes = 256 * kMiB;
  constexpr size_t kMaxLineBytes = 256 * kKiB;
  std::string unvisited;
  uint64_t offset = 0;
  while (offset < kMaxFileBytes && unvisited.size() < kMaxLineBytes) {
    const std::string part = file.read_at(offset, kMaxLineBytes);
    if (part.empty()) return;
    offset += part.size();  // At any other offset, the kernel writes a file in /proc again from its start.
    unvisited += part;

    size_t line_start = 0;
    size_t line_end = unvisited.find('\n');
    while (line_end != std::string::npos) {
      visit(std::string_view(unvisited).substr(line_start, line_end - line_start));
      line_start = line_end + 1;
      line_end = unvisited.find('\n', line_start);
    }
    unvisited.erase(0, line_start);
  }
}

std::optional<uint64_t> take_hex(std::string_view& line) {
  const size_t space = line.find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  std::string_view digits = line.substr(0, space);
  line.remove_prefix(space + 1);
  if (digits.starts_with("0x")) digits.remove_prefix(2);
  return to_number(digits, 16);
}

}  // namespace candor
