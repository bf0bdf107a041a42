// An index on disk: what makes it current, and how it is written so that no reader sees a part.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "viewer-core/ingest/index.h"

namespace candor {

/// `hash` with the identity, size and times of a file, if it exists. The change time cannot be set back.
uint64_t hash_file_status(const std::string& path, uint64_t hash);
/// Changes whenever `files_hash` does, or a setting that an index depends on.
std::string fingerprint(uint64_t files_hash, const IndexSettings& settings);

std::optional<Database> open_if_current(const std::string& path, const std::string& fingerprint);

using Fill = std::function<void(Database&)>;

/// Creates a database at `path`, and has it filled in one transaction.
void write_database(const std::string& path, const Fill& fill);
/// Builds an index under another name, and renames it to `path`. Its `path` is empty if that last step fails.
/// Throws CannotWriteIndex.
Index write_index(const std::string& path, const std::string& fingerprint, const Fill& fill);
/// One that is gone when it is closed.
Index temporary_index(const Fill& fill);
/// The index at `path` if it is current, or else a new one. That is temporary if it cannot be kept.
Index cached_index(const std::string& path, const std::string& fingerprint, bool rebuild, const Fill& fill);

}  // namespace candor
