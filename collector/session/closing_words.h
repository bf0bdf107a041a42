// The line with which `collect` ends.
#pragma once

#include <string>

#include "collector/record/batch_builder.h"
#include "collector/storage/chunk_ring.h"

namespace candor {

/// The size of a recording, and its verdict as far as it is known here: `analyze` also looks at the names.
std::string closing_words(const Manifest& manifest, const BatchBuilder& batches, const ChunkRing& ring);

}  // namespace candor
