// Other tools' formats. Each carries the completeness in the way that its readers show.
#pragma once

#include <cstdio>
#include <string>

#include "viewer-core/report/completeness.h"

namespace candor {

/// One line for each stack: its frames from the root, with `;` between, and its value in microseconds or
/// events.
void export_folded(const Selection& selection, const Completeness& completeness, std::FILE* out);

void export_pprof(const Selection& selection, const Completeness& completeness, std::FILE* out);
void export_speedscope(const Selection& selection, const Completeness& completeness, std::FILE* out);
void export_perfetto(const Selection& selection, const Completeness& completeness, std::FILE* out);

/// The verdict, and then a line for each warning.
std::vector<std::string> describe_completeness(const Completeness& completeness);
std::string thread_title(const Profile& profile, uint32_t thread);
/// The root frame for formats that have no other place for a warning; empty unless the result is truncated.
std::string truncation_frame(const Completeness& completeness);

}  // namespace candor
