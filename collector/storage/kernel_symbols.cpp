#include "collector/storage/kernel_symbols.h"

#include <algorithm>

#include "collector/storage/symbol_text.h"

namespace candor {
namespace {

constexpr uint64_t kLargestKernelFunction = kMiB;

/// The function in "T name\t[module]", the part of a line after its address. Empty for any other symbol.
std::string_view kernel_function_name(std::string_view text) {
  constexpr std::string_view kCodeTypes = "tTwW";
  constexpr size_t kNameStart = 2;
  const std::string_view name = text.substr(kNameStart, text.find('\t') - kNameStart);
  const bool is_code = kCodeTypes.find(text[0]) != std::string_view::npos;
  const bool is_padding = name.starts_with("__pfx_");
  const bool is_section_bound =
      name.ends_with("text") || name.ends_with("_text_start") || name.ends_with("_text_end");
  if (!is_code || is_padding || is_section_bound) return {};
  return name;
}

}  // namespace

KernelSymbols read_kernel_symbols(const std::string& path) {
  struct Entry {
    uint64_t start;
    uint32_t name_offset;
    uint32_t name_length;  // Zero for a symbol that only ends the function before it
  };
  std::vector<Entry> entries;
  std::string names;
  bool has_lines = false;
  for_each_line(Fd::open(path), [&](std::string_view line) {
    const uint64_t start = take_hex(line).value_or(0);
    const bool has_type_and_name = line.size() >= 3;
    has_lines = true;
    if (start == 0 || !has_type_and_name) return;
    const std::string_view name = kernel_function_name(line);
    entries.push_back({start, static_cast<uint32_t>(names.size()), static_cast<uint32_t>(name.size())});
    names += name;
  });
  // Only the symbols of modules, which come last, are out of order.
  const auto unsorted = std::ranges::is_sorted_until(entries, {}, &Entry::start);
  std::ranges::stable_sort(unsorted, entries.end(), {}, &Entry::start);
  std::ranges::inplace_merge(entries, unsorted, {}, &Entry::start);

  SymbolTable table;
  table.reserve(entries.size(), names.size());
  auto next = entries.begin();  // The first entry at a higher address than the current one
  for (const Entry& entry : entries) {
    while (next != entries.end() && next->start <= entry.start) ++next;
    if (next == entries.end()) break;
    const uint64_t size = next->start - entry.start;
    if (entry.name_length > 0 && size < kLargestKernelFunction)
      table.add(entry.start, size, std::string_view(names).substr(entry.name_offset, entry.name_length));
  }
  table.finish();
  return {std::move(table), has_lines && entries.empty()};
}

}  // namespace candor
