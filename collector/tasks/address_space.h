// The executable mappings of one process.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "collector/host/code_files.h"

namespace candor {

/// The kernel reports no unmapping, so a mapping lasts until another takes its addresses.
class AddressSpace {
 public:
  explicit AddressSpace(CodeFiles& files) : files_(&files) {}

  void map(const MappingEvent& event, Nanos process_start);
  /// After lost records: makes the mappings those of `current`. What has changed may have done so at
  /// any time, so it names nothing that was sampled before `valid_from`.
  void resynchronize(std::span<const MappingEvent> current, Nanos process_start, Nanos valid_from);

  /// Takes in those of `current` that no event has announced. All events up to their time must have been
  /// mapped. Returns whether one replaces code that `find` has used since the last call.
  bool follow_moves(std::span<const MappingEvent> current, Nanos process_start);

  /// For a forked child, whose new JIT code has a map of its own.
  void forget_anonymous_module() { anonymous_.reset(); }

  /// Where mappings are not reported: whether those that `find` has used since the last call are still
  /// in place. That takes a system call for each, and is much cheaper than reading them all again.
  bool confirm_used(uint32_t tid);

  CodeAddress find(uint64_t pc, Nanos time) {
    const bool is_in_recent = recent_ < mappings_.size() && mappings_[recent_].contains(pc);
    if (!is_in_recent) {
      const auto found = first_ending_after(pc);
      if (found == mappings_.end() || !found->contains(pc)) return {};
      recent_ = found - mappings_.begin();
    }
    Mapping& mapping = mappings_[recent_];
    if (time < mapping.valid_from) return {};
    mapping.used = true;
    if (!mapping.resolved && !resolve(mapping))
      return {&mapping.code->unidentified(), pc + mapping.to_offset};
    return {mapping.code.get(), pc + mapping.bias};
  }

 private:
  struct Mapping {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t to_offset = 0;  // Added to an address, gives the file offset
    uint64_t inode = 0;
    std::shared_ptr<CodeFile> code;
    Nanos mapped_at = 0;
    Nanos valid_from = 0;
    bool resolved = false;  // `bias` is known.
    bool used = false;
    uint64_t bias = 0;  // Added to an address, gives the module address

    bool contains(uint64_t address) const { return address - start < end - start; }
  };
  using Mappings = std::vector<Mapping>;

  Mappings::iterator first_ending_after(uint64_t address) {
    return std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  }
  bool resolve(Mapping& mapping);
  Mapping describe(const MappingEvent& event, Nanos process_start);
  bool is_copy_of_mapped_file(const MappingEvent& event);
  const Mapping* find_unchanged(const MappingEvent& event);
  bool is_same_code(const Mapping& known, const MappingEvent& event) const;
  void insert(Mapping mapping);

  CodeFiles* files_;
  Mappings mappings_;  // Sorted, disjoint
  std::shared_ptr<CodeFile> anonymous_;
  size_t recent_ = 0;
};

}  // namespace candor
