#include "viewer-core/ingest/recording.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "schemas/format/envelope.h"
#include "schemas/format/layout.h"

namespace candor {
namespace {

constexpr size_t kMaxManifestFileBytes = kMiB;

bool is_whole(const Chunk& chunk) { return chunk.sealed && !chunk.damaged; }

bool is_better_copy(const Chunk& chunk, const Chunk& other) {
  if (is_whole(chunk) != is_whole(other)) return is_whole(chunk);
  return chunk.trace.events.samples.size() > other.trace.events.samples.size();
}

}  // namespace

PackedFrames read_packed_frames(const ResultFiles& result, const std::string& folder) {
  return decode_packed(result.read(folder + "/" + layout::kPacked, kMaxPackedFileBytes).value_or(""));
}

Recording::Recording(std::string folder, std::shared_ptr<const ResultFiles> result)
    : folder_(std::move(folder)), result_(std::move(result)) {
  const std::string path = folder_ + "/" + layout::kManifest;
  const Fd file = result_->open(path);
  if (!file && errno == EACCES) throw_system_error(fmt::format("cannot read '{}'", path));
  live_ = layout::is_being_written(file);
  std::optional<Manifest> manifest = decode_manifest(file.read_at(0, kMaxManifestFileBytes));
  if (manifest) {
    manifest_ = *manifest;
  } else if (!live_) {
    list_chunks();
    replace_manifest();
    add_loss({file ? Cause::chunk_damaged : Cause::chunk_missing, 1, 0, 0, 0, layout::kManifest});
  }
  if (!manifest_.closed && (live_ || manifest))
    add_loss({live_ ? Cause::still_recording : Cause::collector_died, 0, 0, manifest_.end, manifest_.end});
}

void Recording::drop_foreign_chunks() {
  const size_t foreign =
      std::erase_if(files_, [&](const File& file) { return file.id.recording != run().id; });
  if (foreign > 0 && !live_)
    add_loss(
        {Cause::mixed_jobs, 1, 0, 0, 0, fmt::format("{} chunks of another recording were ignored", foreign)});
}

void Recording::list_chunks() {
  const std::string raw = folder_ + "/" + layout::kRaw;
  for (const std::string& name : result_->list(raw)) {
    if (name == layout::kUnfinishedChunk) continue;
    const Fd file = result_->open(fmt::format("{}/{}", raw, name));
    raw_bytes_ += file.size();
    if (const auto id = peek_chunk(file))
      files_.push_back({name, *id});
    else
      unreadable_.push_back(name);
  }
  // Of chunks that start alike, a thinned one covers more than its sources.
  std::ranges::stable_sort(files_, [](const File& a, const File& b) {
    if (a.id.first != b.id.first) return a.id.first < b.id.first;
    return a.id.last > b.id.last;
  });
}

/// Takes the run's facts from the chunks of the recording that has the most of them.
void Recording::replace_manifest() {
  if (files_.empty())
    throw Error(fmt::format("nothing in '{}' is readable: its manifest and its chunks are damaged or missing",
                            folder_));
  std::map<uint64_t, size_t> votes;
  for (const File& file : files_) ++votes[file.id.recording];
  const auto winner = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  manifest_.run.id = winner->first;
  for (const File& file : files_) {
    const std::optional<Chunk> chunk = read(file);
    if (!chunk || !chunk->run || chunk->id.recording != run().id) continue;
    manifest_.run = *chunk->run;
    return;
  }
}

std::optional<Chunk> Recording::read(const File& file) const {
  return read_chunk(result_->open(fmt::format("{}/{}/{}", folder_, layout::kRaw, file.name)));
}

std::optional<Chunk> Recording::read_best(Files::const_iterator first, Files::const_iterator last) const {
  std::optional<Chunk> best;
  for (auto file = first; file != last; ++file) {
    std::optional<Chunk> chunk = read(*file);
    if (!chunk || chunk->id.recording != run().id) continue;
    if (!best || is_better_copy(*chunk, *best)) best = std::move(chunk);
    if (is_whole(*best)) break;
  }
  return best;
}

void Recording::report_gap(uint32_t first, uint32_t end, Nanos from, Nanos to) {
  if (first >= end || live_) return;  // A live collector moves chunks while we read.
  const std::string name = layout::chunk_name(first);
  const bool file_exists = std::ranges::binary_search(unreadable_, name);
  const Cause cause = file_exists ? Cause::chunk_damaged : Cause::chunk_missing;
  add_loss({.cause = cause, .amount = end - first, .start = std::min(from, to), .end = to, .detail = name});
}

void Recording::read_chunks(const std::function<void(Chunk&)>& visit) {
  if (files_.empty()) list_chunks();
  drop_foreign_chunks();
  const bool writes_failed = std::ranges::count(manifest_.losses, Cause::write_failed, &Loss::cause) > 0;
  uint32_t next = manifest_.first_sequence;
  Nanos read_until = 0;
  std::optional<size_t> open_ended;  // A loss that reaches to the start of the next chunk
  // [first, last) are the copies of one chunk.
  for (auto first = files_.cbegin(), last = first; first != files_.cend(); first = last) {
    last = std::find_if(first, files_.cend(), [&](const File& file) { return file.id != first->id; });
    const uint64_t surplus_copies = last - first - 1;
    if (surplus_copies > 0)
      add_loss({.cause = Cause::duplicate_ignored, .amount = surplus_copies, .detail = first->name});
    if (first->id.first < next) continue;  // Dropped on purpose, or covered by a thinned chunk
    std::optional<Chunk> chunk = read_best(first, last);
    if (!chunk || chunk->id.first < next) continue;  // A live collector may have replaced the file.

    const Extent extent = Extent::of(chunk->trace.events);
    const bool is_empty = extent.start > extent.end;
    const Nanos start = is_empty ? read_until : extent.start;
    if (open_ended) {
      Loss& loss = manifest_.losses[*open_ended];
      loss.end = std::max(loss.end, start);
      open_ended.reset();
    }
    report_gap(next, chunk->id.first, read_until, start);

    const bool died_writing_it = !manifest_.closed && last == files_.cend();
    const bool may_be_open = live_ || writes_failed || died_writing_it;
    const bool cut_short = !chunk->sealed && !may_be_open;
    if (chunk->damaged || cut_short) {
      if (!chunk->sealed) open_ended = manifest_.losses.size();
      const Nanos from = chunk->damaged ? read_until : extent.end;
      add_loss({.cause = Cause::chunk_damaged,
                .amount = 1,
                .start = from,
                .end = extent.end,
                .detail = first->name});
    }
    if (chunk->thinned_away > 0)
      add_loss({.cause = Cause::limit_reached,
                .amount = chunk->thinned_away,
                .start = start,
                .end = extent.end,
                .thinned = true});
    next = chunk->id.last + 1;
    read_until = std::max(read_until, extent.end);
    visit(*chunk);
  }
  manifest_.end = std::max(manifest_.end, read_until);
  if (open_ended) manifest_.losses[*open_ended].end = manifest_.end;
  report_gap(next, manifest_.end_sequence, read_until, manifest_.end);
}

KeptNames Recording::read_names() {
  auto [names, file_bytes] = result_->names(folder_);
  if (manifest_.closed && (names.damaged || file_bytes < manifest_.names_bytes))
    add_loss({file_bytes == 0 ? Cause::chunk_missing : Cause::chunk_damaged, 1, 0, 0, 0, layout::kNames});
  return std::move(names);
}

PackedFrames Recording::read_packed() const { return read_packed_frames(*result_, folder_); }

}  // namespace candor
