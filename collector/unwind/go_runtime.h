// What Go's unwind tables leave out.
#pragma once

#include <string_view>

#include "collector/unwind/rule.h"

namespace candor {

/// For the functions of Go's runtime that begin a stack, or run their callee on another one; otherwise of
/// kind `none`.
Rule go_runtime_rule(std::string_view function, bool is_return);

/// Adds where a Go function keeps its caller's frame pointer.
Rule with_go_frame_pointer(Rule rule);

}  // namespace candor
