// Where `analyze` writes, and how the terminal wants it.
#pragma once

#include <functional>
#include <string>

#include "viewer-core/report/report.h"

namespace candor {

TextStyle style_for(int descriptor);
/// Quick indexing shows nothing.
std::function<void(double)> terminal_progress();

/// A file, or stdout for an empty path. It throws where writing fails.
class Output {
 public:
  explicit Output(const std::string& path);
  std::FILE* file() const { return file_; }
  void close() const;

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::FILE* file_;
};

}  // namespace candor
