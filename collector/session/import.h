// `collect --import`: runs a recording of perf or simpleperf through the recorder.
#pragma once

#include "collector/session/settings.h"

namespace candor {

/// Returns the exit status. Throws, having changed nothing, if the file holds nothing that can be imported.
int import_recording(const CollectSettings& settings);

}  // namespace candor
