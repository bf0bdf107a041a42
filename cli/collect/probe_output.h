// Prints what `collect --probe` has found.
#pragma once

#include "collector/session/probe.h"

namespace candor {

void print_probe_text(const MachineReport& report);
void print_probe_json(const MachineReport& report);

}  // namespace candor
