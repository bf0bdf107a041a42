#include "collector/storage/chunk_ring.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "collector/storage/result_folder.h"
#include "collector/storage/thinning.h"
#include "schemas/format/layout.h"

namespace candor {
namespace {

constexpr uint64_t kDiskBlock = 4 * kKiB;
constexpr uint64_t kLargestChunk = kMiB;
constexpr uint64_t kClosingBlockBytes = 160;
constexpr uint64_t kFolderBytesPerChunk = 64;
// These bound the memory that thinning needs, and what one damaged block can take with it.
constexpr size_t kRowsPerChunk = size_t{1} << 16;
constexpr size_t kRowsPerLargeChunk = size_t{1} << 18;
constexpr Nanos kLongestChunk = 60 * kSecond;

/// What a file takes on disk, so that the limit holds for `du` too.
uint64_t space_for(uint64_t bytes) {
  return (bytes + kDiskBlock - 1) / kDiskBlock * kDiskBlock + kFolderBytesPerChunk;
}

}  // namespace

ChunkRing::ChunkRing(const std::string& raw_folder, LimitPolicy policy, Ledger& ledger)
    : held_folder_(Fd::open(raw_folder, O_PATH | O_DIRECTORY)),
      folder_(path_through(held_folder_)),
      policy_(policy),
      ledger_(ledger),
      run_(ledger.snapshot().run),
      chunk_bytes_(std::clamp(run_.max_raw / 10 / kDiskBlock * kDiskBlock, 2 * kDiskBlock, kLargestChunk)),
      budget_(run_.max_raw - kDiskBlock - (policy == LimitPolicy::thin ? space_for(chunk_bytes_) : 0)),
      random_(run_.id) {}

std::string ChunkRing::path_of(const Stored& chunk) const {
  return folder_ + "/" + layout::chunk_name(chunk.id.first);
}

uint64_t ChunkRing::bytes() const {
  return std::accumulate(sealed_.begin(), sealed_.end(), open_ ? open_->stored.bytes : 0,
                         [](uint64_t sum, const Stored& chunk) { return sum + chunk.bytes; });
}

void ChunkRing::store(const Trace& trace, const Events& events) {
  if (events.samples.empty() && events.ticks.empty()) return;
  const Extent extent = Extent::of(events);
  write_error_ = 0;
  if (!stopped_) {
    if (open_ && (open_->writer.samples() + extent.samples > kRowsPerChunk ||
                  open_->writer.nodes() > kRowsPerLargeChunk ||
                  extent.end - open_->stored.extent.start > kLongestChunk))
      seal();
    const ChunkId id{run_.id, next_sequence_, next_sequence_};
    Open& open = open_ ? *open_ : open_.emplace(Open{{id}, ChunkWriter(run_, id)});
    const std::string block = open.writer.encode(trace, events);
    const uint64_t closed_size = open.stored.bytes + block.size() + kClosingBlockBytes;
    if (closed_size > chunk_bytes_ && (open.blocks > 0 || extent.samples > 1)) {
      const bool was_empty = open.blocks == 0;
      seal();
      return was_empty ? store_halves(trace, events) : store(trace, events);
    }
    if (make_room(closed_size) && write_block(open, block)) {
      open.stored.extent.add(extent);
      return;
    }
    seal();
  }
  if (extent.samples == 0) return;
  ledger_.record(write_error_ != 0 ? extent.as_loss(Cause::write_failed, std::strerror(write_error_))
                                   : extent.as_loss(Cause::limit_reached));
}

void ChunkRing::store_halves(const Trace& trace, const Events& events) {
  std::vector<uint32_t> order(events.samples.size());
  std::iota(order.begin(), order.end(), 0);
  store(trace, events.pick(std::span(order).first(order.size() / 2)));
  Events second = events.pick(std::span(order).subspan(order.size() / 2));
  second.ticks = events.ticks;
  store(trace, second);
}

bool ChunkRing::write_block(Open& open, const std::string& block) {
  if (!open.file) open.file = Fd::open(path_of(open.stored), O_WRONLY | O_CREAT | O_TRUNC);
  if (!open.file || !open.file.write_at(open.stored.bytes, block)) {
    write_error_ = errno;
    std::ignore = ftruncate(open.file.get(), static_cast<off_t>(open.stored.bytes));
    return false;
  }
  open.stored.bytes += block.size();
  ++open.blocks;
  next_sequence_ = open.stored.id.last + 1;
  ledger_.update([&](Manifest& manifest) {
    manifest.end_sequence = next_sequence_;
    manifest.bytes_offered += block.size();
  });
  return true;
}

void ChunkRing::seal() {
  if (!open_) return;
  Open& open = *open_;
  if (open.blocks == 0) {
    if (open.file) unlink(path_of(open.stored).c_str());
  } else {
    if (!write_block(open, ChunkWriter::closing_block(open.stored.id, open.blocks)))
      ledger_.record({Cause::write_failed, 0, 0, open.stored.extent.end, open.stored.extent.end,
                      std::strerror(write_error_)});
    sealed_.push_back(open.stored);
    sealed_space_ += space_for(open.stored.bytes);
  }
  open_.reset();
}

bool ChunkRing::make_room(uint64_t open_bytes) {
  if (space_for(open_bytes) > budget_ / 2) return false;  // One stack with thousands of distinct frames
  while (sealed_space_ + space_for(open_bytes) > budget_) {
    stopped_ = policy_ == LimitPolicy::stop;
    if (stopped_) return false;
    // Thinning needs disk space and intact chunks. Without them, the oldest has to go.
    if (!(policy_ == LimitPolicy::thin && thin_two()) && !drop_oldest()) return false;
  }
  return true;
}

bool ChunkRing::drop_oldest() {
  const Stored oldest = sealed_.front();
  if (ledger_.snapshot().first_sequence <= oldest.id.last) {
    if (oldest.extent.samples > 0) ledger_.record(oldest.extent.as_loss(Cause::limit_reached));
    ledger_.update([&](Manifest& manifest) { manifest.first_sequence = oldest.id.last + 1; });
  }
  ledger_.publish();  // First, so that the gap has its cause even if we die now
  if (unlink(path_of(oldest).c_str()) != 0 && errno != ENOENT) {
    write_error_ = errno;
    return false;
  }
  sealed_.pop_front();
  sealed_space_ -= space_for(oldest.bytes);
  return true;
}

bool ChunkRing::thin_two() {
  if (sealed_.size() < 2) return false;
  const auto span_from = [](const auto& first) { return first[1].id.last - first->id.first; };
  auto first = sealed_.begin();
  for (auto other = first + 1; other + 1 != sealed_.end(); ++other)
    if (span_from(other) < span_from(first)) first = other;
  const Stored second = first[1];

  const uint64_t before = space_for(first->bytes) + space_for(second.bytes);
  const uint64_t limit = std::clamp(before * 2 / 3 / kDiskBlock * kDiskBlock, kDiskBlock, chunk_bytes_);
  const std::optional<std::string> merged = merge(*first, second, limit);
  if (!merged || !replace_file(path_of(*first), folder_ + "/" + layout::kUnfinishedChunk, *merged))
    return false;
  unlink(path_of(second).c_str());
  first->id.last = second.id.last;
  first->bytes = merged->size();
  first->extent.add(second.extent);
  sealed_space_ += space_for(first->bytes) - before;
  sealed_.erase(first + 1);
  return true;
}

std::optional<std::string> ChunkRing::merge(const Stored& first, const Stored& second, uint64_t limit) {
  Trace both;
  uint64_t thinned_away = 0;
  {
    Tables tables;
    Events events;
    for (const Stored* stored : {&first, &second}) {
      std::optional<Chunk> chunk = read_chunk(Fd::open_regular(path_of(*stored)));
      if (!chunk || chunk->damaged || !chunk->sealed || chunk->id != stored->id) return std::nullopt;
      tables.adopt(chunk->trace, chunk->trace.events);
      events.append(chunk->trace.events);
      thinned_away += chunk->thinned_away;
    }
    both = tables.with(std::move(events));
  }
  const size_t count = both.events.samples.size();
  // Two small chunks may fit into one disk block as they are.
  double keep = first.bytes + second.bytes <= limit ? 1 : 0.5;
  for (; keep * static_cast<double>(count + 1) > 0.25; keep *= 0.7) {
    const Events kept = thin(both.events, keep, random_);
    const size_t removed = count - kept.samples.size();
    ChunkWriter writer(run_, {run_.id, first.id.first, second.id.last}, thinned_away + removed);
    std::string bytes = writer.encode(both, kept, true);
    if (bytes.size() > limit || writer.samples() > kRowsPerChunk || writer.nodes() > kRowsPerLargeChunk)
      continue;
    thinned_ |= removed > 0;
    return bytes;
  }
  return std::nullopt;
}

}  // namespace candor
