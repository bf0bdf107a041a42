// The SQLite index of one or more results: a cache that is rebuilt whenever their files change.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schemas/elf/elf_file.h"
#include "schemas/format/packed.h"
#include "viewer-core/store/database.h"

namespace candor {

struct IndexSettings {
  std::vector<std::string> results;  // Folders
  SearchPaths search;
  bool rebuild = false;
  std::function<void(double done)> progress;  // From 0 to 1; may be empty
  bool join = true;                           // Workers' stacks, under the code that started their work
  std::vector<std::string> spin_patterns;     // Functions that only wait
  bool fold_interpreter = true;               // Python's native frames, into the functions that they run
};

struct Index {
  Database database;
  std::string path;  // Empty for a temporary index: that of several results, or of a read-only one
  bool reused = false;
};

/// Safe against being killed, and against other processes that do the same.
Index open_index(const IndexSettings& settings);

/// Indexes, each in its own folder, every `sharers`th rank of the results from the `share`th on. The index of
/// the whole then takes their symbols from there. Returns how many it did.
size_t index_share(const IndexSettings& settings, size_t share, size_t sharers);

/// The index that `index_share` or anyone else has left in one recording's folder, if it is up to date.
std::optional<Database> current_index(const std::string& folder, const IndexSettings& settings);

/// Fills an empty database.
void build_index(Database& database, const IndexSettings& settings);

/// What an index knows from the debug information of its modules.
PackedFrames frames_of(const Database& database);
/// Writes one of the files of `analyze pack` into `result`. Returns its size.
uint64_t store_packed(const std::string& result, const char* name, std::string_view bytes);

}  // namespace candor
