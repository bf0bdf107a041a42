// The kernel's functions, from a file in the form of /proc/kallsyms.
#pragma once

#include <string>

#include "schemas/elf/symbol_table.h"

namespace candor {

struct KernelSymbols {
  SymbolTable table;
  bool are_hidden = false;  // The file lists every address as zero.
};

/// The file lists no sizes, so each function reaches to the next symbol. The table is empty if the file
/// cannot be read, or hides its addresses.
KernelSymbols read_kernel_symbols(const std::string& path);

}  // namespace candor
