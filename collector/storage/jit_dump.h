// The jitdump format of Linux's perf: a header, and then records of the code that a JIT compiler has made.
#pragma once

#include <functional>

#include "schemas/base/clock.h"
#include "schemas/base/file.h"
#include "schemas/elf/symbol.h"

namespace candor {

/// The process whose code is wanted. After a fork, parent and child can write to one file, each of its own
/// memory.
struct DumpReader {
  uint32_t pid = 0;
  Nanos forked_at = INT64_MAX;  // If the file is an ancestor's: when the reader's line left that one
};

/// Visits each function at each address that it has had. Stops after 4 million records, or at a damaged one.
void for_each_dumped_function(const Fd& dump, const DumpReader& reader,
                              const std::function<void(const Symbol&)>& visit);

}  // namespace candor
