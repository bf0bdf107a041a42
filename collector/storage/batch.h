// What the recorder hands to storage.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "schemas/base/file.h"
#include "schemas/format/trace.h"

namespace candor {

/// Where the names of one module can be read.
struct NameSource {
  std::shared_ptr<const Fd> file;  // An ELF file, as it was at `version`
  uint64_t version = 0;
  uint32_t pid = 0;  // For anonymous code: whose perf-PID.map names it, by its pid in its own namespace
  uint32_t inner_pid = 0;
  Nanos started_realtime = 0;
  std::optional<uint32_t> user;  // Of that process; unknown once it has ended
};

/// The samples of a fraction of a second. It stands alone, so dropping it harms no other.
struct Batch {
  Trace trace;
  std::vector<NameSource> sources;  // By module id

  /// About how many bytes it holds.
  size_t memory() const;
};

/// Takes the recorder's batches: the Writer, or a list in a test.
class BatchSink {
 public:
  virtual ~BatchSink() = default;

  virtual void submit(Batch batch) = 0;
  /// Whether it will store no more, because `--on-limit stop` has been reached.
  virtual bool stopped() const = 0;
};

}  // namespace candor
