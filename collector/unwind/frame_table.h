// A module's call-frame information, read through libdw.
#pragma once

#include <cstdint>
#include <memory>

#include "collector/unwind/rule.h"
#include "schemas/elf/symbol_table.h"

struct Dwarf;
struct Dwarf_CFI_s;

namespace candor {

class FrameTable {
 public:
  /// `.eh_frame`, with or without its index. `file` must outlive the table.
  static std::unique_ptr<FrameTable> from_eh_frame(const ElfFile& file);
  static std::unique_ptr<FrameTable> from_debug_frame(const ElfFile& file);
  FrameTable(const FrameTable&) = delete;
  FrameTable& operator=(const FrameTable&) = delete;
  ~FrameTable();

  /// The rule at `address`. If its kind is `complex`, then `complex` has been filled in.
  Rule rule_at(uint64_t address, ComplexRule& complex) const;
  size_t memory() const { return memory_; }

 private:
  FrameTable() = default;

  std::unique_ptr<ElfFile> container_;
  Dwarf* dwarf_ = nullptr;
  Dwarf_CFI_s* table_ = nullptr;
  AddressRange refused_;
  size_t memory_ = 0;
};

}  // namespace candor
