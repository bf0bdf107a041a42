// Which function holds an address.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schemas/base/units.h"
#include "schemas/elf/elf_file.h"
#include "schemas/elf/symbol.h"

namespace candor {

/// An address is named only by a symbol whose extent holds it, never by the one before it. A symbol without a
/// size, as assemblers write them, extends to whatever starts next.
class SymbolTable {
 public:
  /// Symbols, PLT stubs and, for functions without either, unwind table entries. Either file may be null.
  static SymbolTable of(const ElfFile* binary, const ElfFile* debug_file);

  /// Only saves time.
  void reserve(size_t symbols, size_t name_bytes) {
    entries_.reserve(symbols);
    names_.reserve(name_bytes);
  }
  /// Of symbols with the same start, the one with the lowest `rank` wins, and then the one added last.
  void add(uint64_t start, uint64_t size, std::string_view name, uint32_t rank = 0);
  /// Call after the last `add` and before `find`.
  void finish();

  std::optional<Symbol> find(uint64_t address) const;
  /// Whether any name has `text` in it.
  bool mentions(std::string_view text) const {
    return memmem(names_.data(), names_.size(), text.data(), text.size());
  }
  size_t memory() const { return entries_.size() * sizeof(Entry) + names_.size(); }

 private:
  struct Entry {
    uint64_t start;
    uint32_t size;
    uint32_t name_offset;
    uint32_t name_length : 29;
    uint32_t is_sign_of_aliases : 1;
    uint32_t is_never_folded : 1;
    uint32_t is_sizeless : 1;  // Until `finish`, its `size` is only a limit.
    uint32_t rank;
  };

  std::string_view name_of(const Entry& entry) const {
    return std::string_view(names_).substr(entry.name_offset, entry.name_length);
  }
  Entry merge(std::span<const Entry> with_same_start);

  void add_symbol(const ElfFile& file, const GElf_Sym& symbol, std::string_view name,
                  const std::vector<Symbol>& functions);
  void add_sections(const ElfFile& file, const std::vector<Symbol>& functions);
  void add_dynamic_segment(const ElfFile& file, const std::vector<Symbol>& functions);

  std::vector<Entry> entries_;
  std::string names_;
  bool linker_can_fold_ = false;
};

/// The extent of each entry (FDE) of `.eh_frame` and `.debug_frame`, nameless and sorted.
std::vector<Symbol> frame_ranges(const ElfFile& file);

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool holds(uint64_t address) const { return address >= start && address < end; }
};
/// Spans the functions of `.eh_frame` or `.debug_frame` whose rules libdw must not run. It allocates for
/// every register up to the highest that a rule names, and copies all that for each remembered state:
/// gigabytes.
AddressRange unbounded_rules(const ElfFile& file, bool is_eh_frame);

/// The names in other modules that the slots of the GOT are set to, by the slots' addresses.
std::unordered_map<uint64_t, std::string_view> callees_by_slot(const ElfFile& file);
/// The stubs through which `file` calls other modules, each named `callee@plt`.
std::vector<Symbol> plt_stubs(const ElfFile& file);

}  // namespace candor
