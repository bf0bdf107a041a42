// How a Writer stores a recording. The defaults suit a live one.
#pragma once

#include <optional>
#include <string>

#include "schemas/base/clock.h"
#include "schemas/base/units.h"
#include "schemas/elf/elf_file.h"

namespace candor {

struct WriterSettings {
  /// The bound of each of the two queues: that of samples, and that of addresses to be named.
  size_t queue_bytes = 16 * kMiB;
  /// For input that can wait, such as a file: nothing is dropped, however slow the disks are.
  bool wait_for_room = false;
  /// The kernel's symbols. Without them, kernel addresses stay unnamed.
  std::optional<std::string> kallsyms = "/proc/kallsyms";
  /// Whether this machine's /tmp/perf-PID.map files belong to the recorded processes.
  bool read_jit_maps = true;
  SearchPaths debug_search;
  /// Unless `wait_for_room` is set, the end waits for names this long for one module, and this long in all.
  Nanos wait_for_one_module = 10 * kSecond;
  Nanos wait_for_all_names = 60 * kSecond;
};

}  // namespace candor
