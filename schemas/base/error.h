// The one exception type, for bad input and failed system calls.
#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace candor {

/// Its message is written for the user: it names the value seen and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws "`what`: the text of `code`".
[[noreturn]] inline void throw_system_error(const std::string& what, int code = errno) {
  throw Error(what + ": " + std::strerror(code));
}

}  // namespace candor
