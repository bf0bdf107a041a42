// Fits the kernel's list of symbols to a recording that was made with the same kernel, in any boot.
#pragma once

#include <string>
#include <string_view>

#include "collector/sources/perf_data/header.h"

namespace candor::perf_data {

/// The lines of `kallsyms`, moved so that the anchor has its recorded address. Modules and BPF programs are
/// left out, since they are loaded anew each time. Empty if `kallsyms` hides its addresses or lacks the
/// anchor.
std::string relocate_kernel_symbols(std::string_view kallsyms, const KernelAnchor& anchor);

}  // namespace candor::perf_data
