// Reads the text files that list a symbol on each line: kallsyms, and the perf maps of JIT compilers.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "schemas/base/file.h"

namespace candor {

/// Visits each whole line of the first 256 MiB, and stops at one that is longer than 256 KiB.
void for_each_line(const Fd& file, const std::function<void(std::string_view)>& visit);

/// Takes a hexadecimal number and the space after it from the front of `line`.
std::optional<uint64_t> take_hex(std::string_view& line);

}  // namespace candor
