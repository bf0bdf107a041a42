#include "collector/sources/perf_data/kernel_symbols.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "schemas/base/text.h"

namespace candor::perf_data {
namespace {

/// As in `ffffffff81000000 T _text`. A module's symbol ends in a tab and `[name]`.
struct KallsymsLine {
  uint64_t address = 0;
  std::string_view type_and_name;
};

}  // namespace

std::string relocate_kernel_symbols(std::string_view kallsyms, const KernelAnchor& anchor) {
  std::vector<KallsymsLine> lines;
  uint64_t anchor_address = 0;
  for (const std::string_view line : split(kallsyms, '\n')) {
    const size_t space = line.find(' ');
    const uint64_t address = to_number(line.substr(0, space), 16).value_or(0);
    const std::string_view type_and_name = line.substr(space + 1);
    if (address == 0 || type_and_name.size() < 3 || line.ends_with(']')) continue;
    lines.push_back({address, type_and_name});
    if (type_and_name.substr(2) == anchor.symbol) anchor_address = address;
  }
  if (anchor_address == 0) return {};

  std::string relocated;
  const uint64_t shift = anchor.address - anchor_address;
  for (const KallsymsLine& line : lines)
    fmt::format_to(std::back_inserter(relocated), "{:x} {}\n", line.address + shift, line.type_and_name);
  return relocated;
}

}  // namespace candor::perf_data
