#include "collector/tasks/address_space.h"

namespace candor {
namespace {

// Twice the kernel's default limit. Beyond it are mappings long gone, and anonymous ones go first.
constexpr size_t kMaxMappings = size_t{1} << 17;

}  // namespace

bool AddressSpace::resolve(Mapping& mapping) {
  if (!mapping.code->identify(files_->thread())) return false;
  const uint64_t first_offset = mapping.start + mapping.to_offset;
  mapping.bias =
      mapping.to_offset + mapping.code->offset_to_address(first_offset, mapping.end - mapping.start);
  mapping.resolved = true;
  return true;
}

AddressSpace::Mapping AddressSpace::describe(const MappingEvent& event, Nanos process_start) {
  Mapping mapping{.start = event.start,
                  .end = event.start + event.size,
                  .to_offset = event.offset - event.start,
                  .inode = event.inode,
                  .code = files_->open(event),
                  .mapped_at = event.time};
  if (!mapping.code) {
    if (!anonymous_) anonymous_ = files_->anonymous(event.pid, process_start);
    mapping.code = anonymous_;
    mapping.to_offset = 0;
  }
  return mapping;
}

/// Programs move their text onto anonymous huge pages. It is still the file's code if the bytes agree.
bool AddressSpace::is_copy_of_mapped_file(const MappingEvent& event) {
  const uint64_t event_end = event.start + event.size;
  const auto old = first_ending_after(event.start);
  if (old == mappings_.end() || old->start >= event_end) return false;
  MappingEvent overlap = event;
  overlap.start = std::max(event.start, old->start);
  overlap.size = std::min(event_end, old->end) - overlap.start;
  overlap.offset = overlap.start + old->to_offset;
  return files_->is_copy_of(overlap, *old->code);
}

void AddressSpace::insert(Mapping mapping) {
  const uint64_t start = mapping.start;
  const uint64_t end = mapping.end;
  if (end <= start) return;
  if (mappings_.size() >= kMaxMappings)
    std::erase_if(mappings_, [&](const Mapping& old) { return old.code == anonymous_; });
  if (mappings_.size() >= kMaxMappings) mappings_.clear();

  // The mappings that it overlaps go, except for what sticks out on either side.
  const auto first = first_ending_after(start);
  const auto last = std::ranges::lower_bound(mappings_, end, {}, &Mapping::start);
  const bool overlaps = first != last;
  Mappings pieces;
  if (overlaps && first->start < start) {
    pieces.push_back(*first);
    pieces.back().end = start;
  }
  pieces.push_back(std::move(mapping));
  if (overlaps && std::prev(last)->end > end) {
    pieces.push_back(*std::prev(last));
    pieces.back().start = end;
  }
  const auto gap = mappings_.erase(first, last);
  mappings_.insert(gap, pieces.begin(), pieces.end());
}

void AddressSpace::map(const MappingEvent& event, Nanos process_start) {
  Mapping mapping = describe(event, process_start);
  if (mapping.code == anonymous_ && is_copy_of_mapped_file(event)) return;
  insert(std::move(mapping));
}

bool AddressSpace::is_same_code(const Mapping& known, const MappingEvent& event) const {
  if (event.inode == 0 || known.inode == 0) return event.inode == known.inode;
  // On an overlay file system, events and /proc can differ in the inode, or in its upper half.
  const bool same_inode = static_cast<uint32_t>(known.inode) == static_cast<uint32_t>(event.inode);
  const bool same_file = same_inode || known.code->module().path == event.path;
  return same_file && (known.code == anonymous_ || known.to_offset == event.offset - event.start);
}

bool AddressSpace::follow_moves(std::span<const MappingEvent> current, Nanos process_start) {
  bool misnamed = false;
  for (const MappingEvent& event : current) {
    const uint64_t end = event.start + event.size;
    const std::span known(first_ending_after(event.start),
                          std::ranges::lower_bound(mappings_, end, {}, &Mapping::start));
    const auto is_newer = [&](const Mapping& mapping) { return mapping.mapped_at > event.time; };
    if (std::ranges::any_of(known, is_newer)) continue;

    uint64_t confirmed_bytes = 0;
    bool replaces_used_code = false;
    for (Mapping& mapping : known) {
      const bool used = std::exchange(mapping.used, false);
      if (is_same_code(mapping, event))
        confirmed_bytes += std::min(mapping.end, end) - std::max(mapping.start, event.start);
      else
        replaces_used_code |= used;
    }
    if (confirmed_bytes == event.size) continue;

    Mapping mapping = describe(event, process_start);
    if (mapping.code == anonymous_ && is_copy_of_mapped_file(event)) {
      // It keeps the file's names. With the new inode, its bytes are not compared again.
      mapping = known.front();
      mapping.start = std::max(mapping.start, event.start);
      mapping.end = std::min(mapping.end, end);
      mapping.inode = event.inode;
    } else {
      misnamed |= replaces_used_code;
    }
    insert(std::move(mapping));
  }
  return misnamed;
}

bool AddressSpace::confirm_used(uint32_t tid) {
  bool confirmed = true;
  for (Mapping& mapping : mappings_) {
    const bool used = std::exchange(mapping.used, false);
    if (!used || mapping.inode == 0) continue;
    const std::string path = files_->host().mapped_path(tid, mapping.start, mapping.end);
    const std::string& known = mapping.code->module().path;
    confirmed &= path == known || path == known + " (deleted)";
  }
  return confirmed;
}

/// The known mapping that `event` describes once more, if there is one.
const AddressSpace::Mapping* AddressSpace::find_unchanged(const MappingEvent& event) {
  const auto old = first_ending_after(event.start);
  if (old == mappings_.end() || !old->contains(event.start)) return nullptr;
  const bool is_anonymous = event.inode == 0;
  const bool unchanged = is_anonymous
                             ? old->inode == 0 || is_copy_of_mapped_file(event)
                             : old->inode == event.inode && old->to_offset == event.offset - event.start;
  return unchanged ? &*old : nullptr;
}

void AddressSpace::resynchronize(std::span<const MappingEvent> current, Nanos process_start,
                                 Nanos valid_from) {
  AddressSpace fresh(*files_);
  for (const MappingEvent& event : current) {
    const Mapping* unchanged = find_unchanged(event);
    Mapping mapping = unchanged ? *unchanged : describe(event, process_start);
    if (!unchanged) mapping.valid_from = valid_from;
    mapping.inode = event.inode;
    mapping.start = event.start;
    mapping.end = event.start + event.size;
    fresh.insert(std::move(mapping));
  }
  mappings_ = std::move(fresh.mappings_);
}

}  // namespace candor
