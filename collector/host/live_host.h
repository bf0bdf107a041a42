// The machine that the collector runs on.
#pragma once

#include "collector/host/host.h"

namespace candor {

/// It has no state, and is never destroyed, so a file thread that is left behind can go on using it.
const Host& live_host();

}  // namespace candor
