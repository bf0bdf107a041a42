// Opens a recording in any of its three forms: file, pipe or directory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collector/sources/perf_data/header.h"
#include "collector/sources/perf_data/record_stream.h"
#include "schemas/base/clock.h"

namespace candor::perf_data {

struct Input {
  Header header;  // In the pipe format it is still empty: its parts come as records.
  std::vector<RecordStream> streams;
  bool pipe_format = false;
  std::optional<Nanos> modified;  // On CLOCK_REALTIME; unknown for a pipe
  std::string damage;             // What is already known to be missing
};

/// `path` may be `-`, for standard input. Throws for what is not a recording, or not one that we read.
Input open_input(const std::string& path);
/// The same for a file or pipe that is open.
Input open_input(Fd file);

}  // namespace candor::perf_data
