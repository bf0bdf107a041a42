// Chunks: the files of raw/. Each decodes alone, and grows by blocks that add to its tables.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schemas/base/file.h"
#include "schemas/format/metadata.h"
#include "schemas/format/trace.h"

namespace candor {

inline constexpr size_t kMaxChunkBytes = 32 * kMiB;

/// Which part of which recording a chunk holds.
struct ChunkId {
  uint64_t recording = 0;
  uint32_t first = 0;  // Sequence numbers, both included
  uint32_t last = 0;

  bool operator==(const ChunkId&) const = default;
};

/// Encodes the blocks of one chunk. Later blocks build on earlier ones, so once a block is not stored
/// the chunk can only be ended, with `closing_block`.
class ChunkWriter {
 public:
  ChunkWriter(Run run, ChunkId id, uint64_t thinned_away = 0);

  /// A block that holds `events`, whose ids refer to the tables of `source`.
  std::string encode(const Trace& source, const Events& events, bool last = false);
  /// The block that ends chunk `id` after `blocks` others.
  static std::string closing_block(ChunkId id, uint32_t blocks);

  size_t samples() const { return samples_; }
  /// The rows of its two trees: stacks and marker names.
  size_t nodes() const { return tables_.nodes.size() + tables_.marker_names.size(); }
  size_t python_functions() const { return tables_.python_functions.size(); }

 private:
  Run run_;
  ChunkId id_;
  uint64_t thinned_away_;
  uint32_t blocks_ = 0;
  size_t samples_ = 0;
  Tables tables_;
  size_t room_for_commands_ = size_t{4} << 20;  // Keeps a block within the size of a record
};

struct Chunk {
  ChunkId id;
  std::optional<Run> run;
  Trace trace;  // Everything that could be salvaged
  uint64_t thinned_away = 0;
  bool sealed = false;   // Its last block is there.
  bool damaged = false;  // Something before its end is lost, or something foreign is in it.
};

/// Nothing if not one block is intact. Throws NewerFormat.
std::optional<Chunk> decode_chunk(std::string_view bytes);
/// The same for a file. One larger than kMaxChunkBytes is damaged, and only its start is read.
std::optional<Chunk> read_chunk(const Fd& file);
/// The id alone, which takes only the first block where that is intact.
std::optional<ChunkId> peek_chunk(const Fd& file);

}  // namespace candor
