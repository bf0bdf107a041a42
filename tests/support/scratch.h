// Files for tests, and skipping.
#pragma once

#include <doctest/doctest.h>

#include <ostream>  // doctest prints strings with it.
#include <string>

namespace candor::testing {

/// A new path in a temporary folder that every user can write to.
std::string scratch(const std::string& name);
std::string scratch_folder(const std::string& name);
/// Removes the folder, or after a failure keeps it and says where.
void clean_up(bool passed);

void write_file(const std::string& path, const std::string& bytes);
std::string contents(const std::string& path);

/// Ends the process with the status that CTest reports as "skipped". Call it before any check.
[[noreturn]] void skip(const std::string& reason);

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace candor::testing

/// Shows `text` if it lacks `part`.
#define CHECK_HAS(text, part)                                             \
  [&](const std::string& searched) {                                      \
    CHECK_MESSAGE(candor::testing::contains(searched, (part)), searched); \
  }(text)
