// The collector's own messages.
#pragma once

#include <string>
#include <string_view>

#include "schemas/base/file.h"

namespace candor {

/// Writes to stderr, and to collect.log up to 64 KiB.
class Log {
 public:
  explicit Log(std::string speaker) : speaker_(std::move(speaker)) {}
  void open(const std::string& folder);
  void say(std::string_view message);

 private:
  std::string speaker_;
  Fd file_;
  size_t size_ = 0;
};

}  // namespace candor
