// The name that reports give to the function of a symbol.
#pragma once

#include <string>
#include <vector>

#include "schemas/elf/symbol.h"

namespace candor {

/// `solve` for `solve.cold` and `solve.cold.1`, the rarely run code that compilers move out of it.
std::string_view without_cold_suffix(std::string_view symbol);

/// Whether `symbol` is `helper.3` and `scoped` is `host::helper`: GCC numbers internal procedures.
bool is_numbered_form(std::string_view symbol, std::string_view scoped);

/// The readable names of all functions that share the symbol's code. Most have one.
std::vector<std::string> functions_of(const Symbol& symbol, bool has_cold_parts);

/// "first or second".
std::string one_of(const std::vector<std::string>& candidates);

}  // namespace candor
