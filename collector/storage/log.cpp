#include "collector/storage/log.h"

#include <cstdio>

#include "schemas/base/text.h"
#include "schemas/base/units.h"
#include "schemas/format/layout.h"

namespace candor {

constexpr size_t kMaxLogBytes = 64 * kKiB;

void Log::open(const std::string& folder) {
  file_ = Fd::open(folder + "/" + layout::kLog, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
}

void Log::say(std::string_view message) {
  const std::string line = speaker_ + ": " + printable(message) + "\n";
  const bool fits = size_ + line.size() <= kMaxLogBytes;
  const bool written = fits && file_.write_at(size_, line);
  if (written) size_ += line.size();
  std::fputs(line.c_str(), stderr);
}

}  // namespace candor
