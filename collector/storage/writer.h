// Stores batches on threads of its own, so that no slow disk stalls the reading of the rings.
//
//   submit -> queue -> chunk thread -> raw/
//                           '--> queue -> name thread -> names.candor
//
// The chunk thread touches only the result's disk. The name thread also reads the binaries.
#pragma once

#include <atomic>
#include <thread>

#include "collector/storage/batch.h"
#include "collector/storage/bounded_queue.h"
#include "collector/storage/chunk_ring.h"
#include "collector/storage/name_thread.h"
#include "collector/storage/writer_settings.h"

namespace candor {

class Writer final : public BatchSink {
 public:
  /// Takes hold of raw/ and the names file in `folder` now, and never opens them by name again.
  Writer(const std::string& folder, LimitPolicy policy, Ledger& ledger, const WriterSettings& settings = {});
  ~Writer() override { finish(); }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// Waits only with `wait_for_room`. Otherwise a batch that does not fit is recorded as `queue_full`.
  void submit(Batch batch) override;
  bool stopped() const override { return stopped_; }

  /// Writes what is queued, seals the last chunk, and waits for the names as long as the settings allow.
  void finish();
  /// Only after `finish`.
  const ChunkRing& ring() const { return ring_; }

 private:
  void write_chunks();

  Ledger& ledger_;
  ChunkRing ring_;  // Used by the chunk thread until it ends, like `names_`
  NameThread names_;
  BoundedQueue<Batch> queue_;
  std::atomic<bool> stopped_ = false;
  std::thread chunk_thread_;
};

}  // namespace candor
