// What the page shows beside the samples: lanes, gaps, regions and the serial findings.
#pragma once

#include "viewer-core/html/histogram.h"

namespace candor {

/// Writes the members of `Data` (data.js) from `start` to `phases`. Adds to `notes` what it had to leave out.
void write_annotations(const Selection& selection, const SampleHistogram& histogram, JsonWriter& json,
                       std::vector<std::string>& notes);

}  // namespace candor
