// The thread that does all the disk's work, so that a slow disk never stalls the reading of the rings.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "collector/storage/chunk_ring.h"
#include "collector/storage/name_keeper.h"

namespace candor {

/// The samples of a fraction of a second. It stands alone, so dropping it harms no other.
struct Batch {
  Trace trace;
  std::vector<NameSource> sources;  // By module id

  size_t memory() const;
};

class Writer {
 public:
  static constexpr size_t kQueueBytes = 16 * kMiB;

  Writer(const std::string& folder, LimitPolicy policy, Ledger& ledger, size_t queue_bytes = kQueueBytes);
  ~Writer() { finish(); }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// Never waits: a batch that does not fit the queue is recorded as `queue_full`.
  void submit(Batch batch);
  /// Writes what is queued, and seals the last chunk.
  void finish();

  /// Whether `--on-limit stop` has been reached.
  bool stopped() const { return stopped_; }
  /// Only after `finish`.
  const ChunkRing& ring() const { return ring_; }

 private:
  void run();

  Ledger& ledger_;
  ChunkRing ring_;  // Owned by the thread until it ends, like `names_`
  NameKeeper names_;
  const size_t queue_limit_;
  std::atomic<bool> stopped_ = false;

  std::mutex mutex_;  // Guards the next three
  std::deque<Batch> queue_;
  size_t queued_bytes_ = 0;
  bool finishing_ = false;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace candor
