// Closing a file's last descriptor asks its file system, and so can block for as long as a read.
#pragma once

#include <system_error>
#include <thread>
#include <utility>

namespace candor {

/// Destroys `holder`, and so closes the files that it alone holds, on a short-lived thread.
template <typename Holder>
void discard_in_background(Holder holder) {
  try {
    std::thread([held = std::move(holder)] {}).detach();
  } catch (const std::system_error&) {
    return;  // No thread was to be had, so this one has closed them.
  }
}

}  // namespace candor
