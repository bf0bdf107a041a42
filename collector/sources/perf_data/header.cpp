#include "collector/sources/perf_data/header.h"

#include <algorithm>

#include "schemas/base/fields.h"

namespace candor::perf_data {
namespace {

// The records of events beyond these bounds count as unreadable.
constexpr size_t kMaxEvents = 4096;
constexpr size_t kMaxEventIds = size_t{1} << 22;

constexpr size_t kMaxBuildIds = size_t{1} << 18;
constexpr size_t kMaxCommandWords = 1024;
constexpr size_t kMaxNameBytes = 128;

std::string take_name(Fields& in) { return std::string(in.take_string().substr(0, kMaxNameBytes)); }

}  // namespace

void Header::add_event(std::string_view attributes, std::string_view ids) {
  if (events.size() == kMaxEvents) return;
  // The structure grows with the kernel: the file's may be shorter or longer than ours.
  Event& event = events.emplace_back();
  attributes.copy(reinterpret_cast<char*>(&event.attributes), sizeof event.attributes);
  for (Fields in(ids); in.rest().size() >= sizeof(uint64_t);) add_event_id(events.size() - 1, in.take_word());
}

void Header::add_event_id(uint64_t event, uint64_t id) {
  if (event < events.size() && event_by_id_.size() < kMaxEventIds) event_by_id_[id] = event;
}

void Header::add_feature(uint64_t feature, std::string_view bytes) {
  Fields in(bytes);
  switch (feature) {
    case kBuildIds: add_build_ids(bytes); break;
    case kHostName: host = take_name(in); break;
    case kKernelRelease: kernel_release = take_name(in); break;
    case kArchitecture: architecture = take_name(in); break;
    case kEventNames: name_events(bytes); break;
    case kStatCounts: from_perf_stat = true; break;
    case kDirectoryFormat: in_directory = true; break;
    case kCpuCount:
      in.take<uint32_t>();  // With those that are offline
      cpus = in.take<uint32_t>();
      break;
    case kCommandLine: {
      const size_t words = std::min<size_t>(in.take<uint32_t>(), kMaxCommandWords);
      command.clear();
      while (command.size() < words && in.has_more()) command.emplace_back(in.take_string());
      break;
    }
    default: break;
  }
}

void Header::name_events(std::string_view bytes) {
  Fields in(bytes);
  const auto count = in.take<uint32_t>();
  const auto attribute_bytes = in.take<uint32_t>();
  if (count != events.size()) return;
  for (Event& event : events) {
    in.take_bytes(attribute_bytes);
    const auto id_count = in.take<uint32_t>();
    event.name = take_name(in);
    in.take_array(id_count, sizeof(uint64_t));
  }
}

void Header::add_build_ids(std::string_view records) {
  for (Fields all(records); all.has_more() && build_ids_.size() < kMaxBuildIds;) {
    const auto record = all.take<perf_event_header>();
    Fields in(all.take_bytes(record.size - sizeof record));
    in.take<uint32_t>();  // The pid of a virtual machine
    std::string_view id = in.take_bytes(kMaxBuildIdBytes);
    const auto id_bytes = in.take<uint8_t>();
    in.take_bytes(3);  // Padding
    if (in.overrun()) return;
    if (record.misc & kMiscBuildIdHasSize) id = id.substr(0, id_bytes);

    const unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    const bool of_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    const bool all_zeros = id.find_first_not_of('\0') == std::string_view::npos;
    if (!of_guest && !all_zeros) set_build_id(in.text(), id);
  }
}

std::optional<size_t> Header::event_with_id(uint64_t id) const {
  const auto found = event_by_id_.find(id);
  if (found == event_by_id_.end()) return std::nullopt;
  return found->second;
}

std::string_view Header::build_id_of(std::string_view path) const {
  const auto found = build_ids_.find(path);
  return found == build_ids_.end() ? std::string_view() : found->second;
}

}  // namespace candor::perf_data
