// The SQLite index of one or more results: a cache that is rebuilt whenever their files change.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schemas/elf/elf_file.h"
#include "schemas/format/packed.h"
#include "schemas/format/packed_code.h"
#include "viewer-core/store/database.h"

namespace candor {

struct IndexSettings {
  std::vector<std::string> results;  // Folders or archives
  SearchPaths search;
  bool rebuild = false;
  std::function<void(double done)> progress;  // From 0 to 1; may be empty
  bool join = true;                           // Workers' stacks, under the code that started their work
  std::vector<std::string> spin_patterns;     // Functions that only wait
  bool fold_interpreter = true;               // Python's native frames, into the functions that they run
  bool checks_every_file = false;             // Before it trusts a job's summary

  bool are_usual() const { return join && fold_interpreter && spin_patterns.empty(); }
};

struct Index {
  Database database;
  std::string path;  // Empty for a temporary index: that of several results, or of a read-only one
  bool reused = false;
};

/// Safe against being killed, and against other processes that do the same.
Index open_index(const IndexSettings& settings);

/// Changes whenever a file does that an index of `result` depends on.
uint64_t hash_of_every_file(const std::string& result);
/// Those of all kinds, as far as this user may.
void delete_indexes(const std::string& result);

/// Fills an empty database.
void build_index(Database& database, const IndexSettings& settings);

/// What an index knows from the debug information of its modules.
PackedFrames frames_of(const Database& database);
/// What `analyze pack` has stored in all of `results`.
PackedCode read_packed_code(const std::vector<std::string>& results);
/// Throws if a file of `analyze pack` would be too large to be read again.
void require_packable(const char* name, std::string_view bytes);
/// Writes one of the files of `analyze pack` into `result`. Returns its size.
uint64_t store_packed(const std::string& result, const char* name, std::string_view bytes);

}  // namespace candor
