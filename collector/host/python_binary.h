// Recognises the CPython interpreter in an executable or a library.
#pragma once

#include <optional>
#include <vector>

#include "schemas/elf/symbol_table.h"

namespace candor {

/// Addresses are those of the file.
struct PythonBinary {
  int minor_version = 0;  // Of Python 3; zero if it is older than 3.9
  uint64_t runtime = 0;   // `_PyRuntime`, from which all threads are found
  /// `_PyEval_EvalFrameDefault`, which runs bytecode, with the parts that a compiler has split off
  std::vector<AddressRange> evaluator;

  bool is_in_evaluator(uint64_t address) const;
};

/// It reads the file, so it belongs in a job. For most files it needs only the section headers.
std::optional<PythonBinary> find_python(const ElfFile& file, std::string_view path);

}  // namespace candor
