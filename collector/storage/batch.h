// What the recorder hands to storage.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "schemas/base/file.h"
#include "schemas/format/trace.h"

namespace candor {

/// A process whose perf map and jitdump files name anonymous code.
struct JitWriter {
  uint32_t pid = 0;
  uint32_t inner_pid = 0;  // In its own namespace, as in the name of its map
  Nanos started = 0;
  Nanos started_realtime = 0;
  std::optional<uint32_t> user;  // Unknown if it ended too soon
  std::vector<std::shared_ptr<const Fd>> dumps;
};

/// Where the names of one module can be read.
struct NameSource {
  std::shared_ptr<const Fd> file;  // An ELF file, as it was at `version`
  uint64_t version = 0;
  std::vector<JitWriter> writers;  // For anonymous code: its process, and then those that it was forked from
  std::shared_ptr<const Fd> temporary_folder;  // Their /tmp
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
