// The SQLite index of one or more results: a cache that is rebuilt whenever their files change.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schemas/elf_file.h"
#include "viewer-core/index/database.h"

namespace candor {

struct IndexSettings {
  std::vector<std::string> results;  // Folders
  SearchPaths search;
  bool rebuild = false;
  std::function<void(double done)> progress;  // From 0 to 1; may be empty
};

struct Index {
  Database database;
  std::string path;  // Empty for a temporary index: that of several results, or of a read-only one
  bool reused = false;
};

/// Safe against being killed, and against other processes that do the same.
Index open_index(const IndexSettings& settings);

/// Fills an empty database from the recordings in `folders`.
void build_index(Database& database, const std::vector<std::string>& folders, const IndexSettings& settings);

/// Stores the index's lines and inlined frames in `result`. Returns the size of the file.
uint64_t pack(const Database& database, const std::string& result);

}  // namespace candor
