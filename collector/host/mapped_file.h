// Finds the file behind a mapping of a live process, even if it has been deleted or is in a container.
#pragma once

#include <string>

#include "collector/host/mapping.h"
#include "schemas/base/file.h"

namespace candor {

/// The very file that was mapped, or else a copy from the process's memory. False if neither can be had.
Fd find_mapped_file(const MappingEvent& mapping);

/// Whether the memory of `mapping` holds the bytes of `file`, judging by a few spots.
bool memory_matches_file(const MappingEvent& mapping, const Fd& file);

/// A file that holds the loaded segments of the module that `mapping` is part of.
Fd copy_loaded_image(const MappingEvent& mapping);
/// A file that holds our own vdso, which is that of every 64-bit process.
Fd copy_vdso();

}  // namespace candor
