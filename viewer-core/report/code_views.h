// What `asm`, `loops` and `pack` share.
#pragma once

#include "viewer-core/query/hot_code.h"
#include "viewer-core/report/report.h"

namespace candor {

/// Notes what could not be read, and relates the warnings to what could. Throws where the rest would mislead:
/// if a binary of the application has changed, or most of the time is in a binary that is gone.
void note_missing_code(const Selection& selection, const HotCode& code, Report& report);

/// The hot functions, for `analyze pack`. Source text that was packed before stays.
PackedCode hot_code_to_pack(const Selection& selection, CodeReader& reader, bool with_source, Report& report);

}  // namespace candor
