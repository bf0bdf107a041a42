// What a perf.data file says about its recording: the events, the machine, and the build ids of the files.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/sources/perf_data/format.h"

namespace candor::perf_data {

inline constexpr std::string_view kKernelName = "[kernel.kallsyms]";

struct Event {
  perf_event_attr attributes{};
  std::string name;  // As typed, such as `cycles:pp`. Empty if the file does not say.

  bool samples_have(uint64_t field) const { return (attributes.sample_type & field) != 0; }
};

/// Where one symbol of the kernel was. The kernel moves as a whole with each boot.
struct KernelAnchor {
  std::string symbol;
  uint64_t address = 0;
};

/// Whatever the file does not say is empty or zero.
class Header {
 public:
  /// `ids` are the 64-bit numbers by which records refer to the event.
  void add_event(std::string_view attributes, std::string_view ids);
  void add_event_id(uint64_t event, uint64_t id);
  void add_feature(uint64_t feature, std::string_view bytes);
  /// Takes any number of build id records, end to end.
  void add_build_ids(std::string_view records);
  void set_build_id(std::string_view path, std::string_view id) { build_ids_[std::string(path)] = id; }

  /// A position in `events`.
  std::optional<size_t> event_with_id(uint64_t id) const;
  std::string_view build_id_of(std::string_view path) const;
  bool has_build_ids() const { return !build_ids_.empty(); }

  std::vector<Event> events;
  std::string host;
  std::string kernel_release;
  std::string architecture;
  std::vector<std::string> command;
  uint32_t cpus = 0;
  bool from_perf_stat = false;
  bool in_directory = false;
  KernelAnchor kernel_anchor;

 private:
  void name_events(std::string_view bytes);

  std::unordered_map<uint64_t, size_t> event_by_id_;
  std::map<std::string, std::string, std::less<>> build_ids_;  // By path
};

}  // namespace candor::perf_data
