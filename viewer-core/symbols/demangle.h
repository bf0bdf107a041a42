// Symbol names as their programmers wrote them.
#pragma once

#include <string>

namespace candor {

/// C++, Rust and Fortran module procedures, with or without `@plt`. Any other name is returned as it is.
std::string demangle(const std::string& symbol);

}  // namespace candor
