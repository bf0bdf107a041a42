// What the page shows beside the samples: lanes, gaps, regions and the serial findings.
#pragma once

#include "viewer-core/html/cube.h"

namespace candor {

/// JSON members, as `Data` in data.js describes them. Adds to `notes` what it had to leave out.
std::string course_json(const Selection& selection, const Cube& cube, std::vector<std::string>& notes);

}  // namespace candor
