// raw/: a sequence of chunks that never takes more than --max-raw.
//
//   | 0-7 | 8-11 | 12-13 | 14 | 15 | 16 (open) |      and room for one more, to thin into
//
// A chunk takes about a tenth of the limit. When room runs out, `thin` merges the two neighbours that
// stand for the fewest sequence numbers, so the whole run keeps about the same resolution. The merged
// chunk is renamed over the first of the two, and then the second is deleted. Readers ignore a chunk whose
// numbers another one covers, so no sample counts twice at any instant.
//
// Each batch becomes one block of the open chunk. Room is made before a block is written, and includes the
// block that will seal the chunk. Every sample that is offered is stored, thinned away, or in the ledger.
#pragma once

#include <deque>
#include <optional>
#include <random>
#include <string>

#include "collector/storage/ledger.h"
#include "schemas/format/chunk.h"

namespace candor {

enum class LimitPolicy : uint8_t { thin, ring, stop };

inline constexpr uint64_t kSmallestMaxRaw = 64 * kKiB;

/// Used by one thread. Every failure becomes an entry of the ledger.
class ChunkRing {
 public:
  /// Holds `raw_folder` open, so that it never writes into another that takes its name.
  ChunkRing(const std::string& raw_folder, LimitPolicy policy, Ledger& ledger);

  void append(const Trace& trace) { store(trace, trace.events); }
  void close() { seal(); }

  bool stopped() const { return stopped_; }
  bool thinned() const { return thinned_; }
  uint64_t bytes() const;

 private:
  struct Stored {
    ChunkId id;
    uint64_t bytes = 0;
    Extent extent;
  };
  struct Open {
    Stored stored;
    ChunkWriter writer;
    Fd file;
    uint32_t blocks = 0;
  };

  void store(const Trace& trace, const Events& events);
  bool is_too_much_for_open_chunk(const Extent& more) const;
  Open& open_chunk();
  void report_loss(const Extent& extent);
  void store_halves(const Trace& trace, const Events& events);
  bool write_block(Open& open, const std::string& block);
  void seal();
  bool make_room(uint64_t open_bytes);
  bool drop_oldest();
  size_t cheapest_pair() const;
  bool thin_two();
  std::optional<std::string> merge(const Stored& first, const Stored& second, uint64_t limit);
  size_t names_that_fit(const Trace& trace, uint64_t limit);
  std::string path_of(const Stored& chunk) const;

  Fd held_folder_;
  std::string folder_;  // The path through `held_folder_`
  LimitPolicy policy_;
  Ledger& ledger_;
  Run run_;
  uint64_t chunk_bytes_;
  uint64_t budget_;  // For the sealed chunks and the open one
  std::deque<Stored> sealed_;
  uint64_t sealed_space_ = 0;
  std::optional<Open> open_;
  uint32_t next_sequence_ = 0;
  int write_error_ = 0;  // Of the current `store`
  bool stopped_ = false;
  bool thinned_ = false;
  std::mt19937_64 random_;
};

}  // namespace candor
