// Reads one collector's folder, and verifies it against its manifest.
//
// The manifest says which sequence numbers must exist, and each chunk says which of them it holds; file names
// do not matter. Reading goes through the numbers once, in order. Each ends up in one chunk that is visited
// or in one loss, so nothing counts twice and nothing goes missing in silence. A chunk whose numbers a
// thinned one has covered is skipped, and of several copies of a chunk the most complete is read.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schemas/format/chunk.h"
#include "schemas/format/packed.h"
#include "viewer-core/ingest/result_files.h"

namespace candor {

class Recording {
 public:
  /// Reads only the manifest, if that is intact. Throws if nothing in `folder` is readable, or if it has a
  /// newer format.
  Recording(std::string folder, std::shared_ptr<const ResultFiles> result);
  explicit Recording(const std::string& folder) : Recording(folder, open_result(folder)) {}

  /// Visits each stretch of the run once, in order, with all of it that can be salvaged.
  void read_chunks(const std::function<void(Chunk&)>& visit);
  KeptNames read_names();
  /// Those that `analyze pack` has put into this very folder.
  PackedFrames read_packed() const;

  const std::string& folder() const { return folder_; }
  /// Its losses include what the reading has found. If the file is lost, it is made up from the chunks.
  const Manifest& manifest() const { return manifest_; }
  const Run& run() const { return manifest_.run; }
  void add_loss(Loss loss) { manifest_.losses.push_back(std::move(loss)); }
  /// Once the chunks have been read.
  uint64_t raw_bytes() const { return raw_bytes_; }

 private:
  struct File {
    std::string name;
    ChunkId id;
  };
  using Files = std::vector<File>;

  void list_chunks();
  void drop_foreign_chunks();
  void replace_manifest();
  std::optional<Chunk> read(const File& file) const;
  std::optional<Chunk> read_best(Files::const_iterator first, Files::const_iterator last) const;
  void report_gap(uint32_t first, uint32_t end, Nanos from, Nanos to);

  std::string folder_;
  std::shared_ptr<const ResultFiles> result_;
  bool live_ = false;
  Manifest manifest_;
  Files files_;
  std::vector<std::string> unreadable_;
  uint64_t raw_bytes_ = 0;
};

/// What `analyze pack` has stored in `folder`, which is `result` or one of its recordings.
PackedFrames read_packed_frames(const ResultFiles& result, const std::string& folder);

}  // namespace candor
