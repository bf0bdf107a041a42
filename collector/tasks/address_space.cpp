#include "collector/tasks/address_space.h"

#include <fmt/format.h>

#include <filesystem>

namespace candor {
namespace {

// Twice the kernel's default limit. Beyond it are mappings long gone, and anonymous ones go first.
constexpr size_t kMaxMappings = size_t{1} << 17;

}  // namespace

void AddressSpace::resolve(Mapping& mapping) {
  mapping.resolved = true;
  mapping.bias = mapping.to_offset + mapping.code->offset_to_address(mapping.start + mapping.to_offset,
                                                                     mapping.end - mapping.start);
}

AddressSpace::Mapping AddressSpace::describe(const MappingEvent& event, CodeFiles& files,
                                             Nanos process_start) {
  Mapping mapping{event.start, event.start + event.size, event.offset - event.start, event.inode,
                  files.open(event)};
  if (!mapping.code) {
    if (!anonymous_) anonymous_ = files.anonymous(event.pid, process_start);
    mapping.code = anonymous_;
    mapping.to_offset = 0;
  }
  return mapping;
}

/// Programs move their text onto anonymous huge pages. It is still the file's code if the bytes agree.
bool AddressSpace::is_copy_of_mapped_file(const MappingEvent& event) const {
  const auto old = std::ranges::upper_bound(mappings_, event.start, {}, &Mapping::end);
  if (old == mappings_.end() || old->start >= event.start + event.size || !old->code->file()) return false;
  const uint64_t start = std::max(event.start, old->start);
  const uint64_t end = std::min(event.start + event.size, old->end);
  return memory_matches_file(event.tid, start, end - start, *old->code->file(), start + old->to_offset);
}

void AddressSpace::insert(Mapping mapping) {
  if (mapping.end <= mapping.start) return;
  if (mappings_.size() >= kMaxMappings)
    std::erase_if(mappings_, [&](const Mapping& old) { return old.code == anonymous_; });
  if (mappings_.size() >= kMaxMappings) mappings_.clear();

  auto first = std::ranges::upper_bound(mappings_, mapping.start, {}, &Mapping::end);
  const auto last = std::ranges::lower_bound(mappings_, mapping.end, {}, &Mapping::start);
  std::vector<Mapping> pieces;
  if (first != last && first->start < mapping.start) pieces.emplace_back(*first).end = mapping.start;
  const uint64_t end = mapping.end;
  pieces.push_back(std::move(mapping));
  if (first != last && last[-1].end > end) pieces.emplace_back(last[-1]).start = end;
  first = mappings_.erase(first, last);
  mappings_.insert(first, pieces.begin(), pieces.end());
}

void AddressSpace::map(const MappingEvent& event, CodeFiles& files, Nanos process_start) {
  Mapping mapping = describe(event, files, process_start);
  if (mapping.code != anonymous_ || !is_copy_of_mapped_file(event)) insert(std::move(mapping));
}

bool AddressSpace::confirm_used(uint32_t tid) {
  bool confirmed = true;
  for (Mapping& mapping : mappings_) {
    if (!std::exchange(mapping.used, false) || mapping.inode == 0) continue;
    std::error_code error;
    const std::string path = std::filesystem::read_symlink(
        fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapping.start, mapping.end), error);
    const std::string& known = mapping.code->module().path;
    confirmed &= path == known || path == known + " (deleted)";
  }
  return confirmed;
}

void AddressSpace::resynchronize(std::span<const MappingEvent> current, CodeFiles& files, Nanos process_start,
                                 Nanos valid_from) {
  AddressSpace fresh;
  for (const MappingEvent& event : current) {
    const auto old = std::ranges::upper_bound(mappings_, event.start, {}, &Mapping::end);
    const bool overlaps = old != mappings_.end() && old->contains(event.start);
    const bool same_file = overlaps && old->inode == event.inode &&
                           (event.inode == 0 || old->to_offset == event.offset - event.start);
    const bool unchanged = same_file || (overlaps && event.inode == 0 && is_copy_of_mapped_file(event));
    Mapping mapping = unchanged ? *old : describe(event, files, process_start);
    if (!unchanged) mapping.valid_from = valid_from;
    mapping.inode = event.inode;
    mapping.start = event.start;
    mapping.end = event.start + event.size;
    fresh.insert(std::move(mapping));
  }
  mappings_ = std::move(fresh.mappings_);
}

}  // namespace candor
