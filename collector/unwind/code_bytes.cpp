#include "collector/unwind/code_bytes.h"

#include <sys/uio.h>

#include <algorithm>

#include "schemas/base/units.h"

namespace candor {
namespace {

constexpr uint64_t kBlockBytes = kKiB;
constexpr size_t kMaxBlocks = 128;

/// False unless the kernel can fill `bytes` without waiting. Code that has just run is in its cache.
bool read_cached(const Fd& file, uint64_t offset, std::string& bytes) {
  const iovec buffer{bytes.data(), bytes.size()};
  return preadv2(file.get(), &buffer, 1, static_cast<off_t>(offset), RWF_NOWAIT) == std::ssize(bytes);
}

}  // namespace

size_t CodeBytes::memory() const { return blocks_.size() * kBlockBytes; }

const std::string* CodeBytes::block_at(uint64_t offset, size_t size) {
  Block& block = blocks_[offset / kBlockBytes % kMaxBlocks];
  if (block.offset == offset) return &block.bytes;
  recent_ = {};
  block.offset.reset();
  block.bytes.resize(size);
  if (!read_cached(*file_->file(), offset, block.bytes)) {
    // This job is not kept for later, so it is not worth starting while the thread is behind.
    FileJob<std::string> reading;
    if (!files_.is_behind())
      reading = files_.start([file = file_->file(), offset, size] { return file->read_at(offset, size); });
    if (!files_.await(reading)) return nullptr;
    block.bytes = reading.get();
    block.bytes.resize(size);
  }
  block.offset = offset;
  return &block.bytes;
}

std::string_view CodeBytes::at(uint64_t address) {
  const bool is_in_recent = address - recent_address_ < std::min<uint64_t>(recent_.size(), kBlockBytes);
  if (!is_in_recent) {
    const std::vector<GElf_Phdr>& segments = file_->segments();
    const auto segment = std::ranges::find_if(segments, [&](const GElf_Phdr& candidate) {
      return candidate.p_type == PT_LOAD && address - candidate.p_vaddr < candidate.p_filesz;
    });
    if (segment == segments.end()) return {};
    const uint64_t start = (address - segment->p_vaddr) / kBlockBytes * kBlockBytes;
    const uint64_t size = std::min(kBlockBytes + kLeastBytes, segment->p_filesz - start);
    const std::string* block = block_at(segment->p_offset + start, size);
    missed_ |= !block;
    if (!block) return {};
    recent_ = *block;
    recent_address_ = segment->p_vaddr + start;
  }
  return recent_.substr(std::min<uint64_t>(address - recent_address_, recent_.size()));
}

}  // namespace candor
