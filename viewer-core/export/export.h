// Other tools' formats. Each carries the completeness in the way that its readers show.
#pragma once

#include <cstdio>
#include <string>

#include "viewer-core/report/completeness.h"

namespace candor {

/// One line for each stack: its frames from the root, with `;` between, and its value in microseconds or
/// events.
void export_folded(const Selection& selection, const Completeness& completeness, std::FILE* out);

/// The root frame for formats that have no other place for a warning; empty unless the result is truncated.
std::string truncation_frame(const Completeness& completeness);

}  // namespace candor
