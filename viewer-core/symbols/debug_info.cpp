// DWARF is a list of compilation units, each a tree of scopes. An address is resolved in three steps: find
// its unit, find the function in that unit, and find the innermost inlined call in that function. The frames
// are then the scopes from there up to the function. The line table gives the innermost frame its line, and
// every other frame has the line of the call that was inlined into it.
//
// Only the units' ranges are read at the start. A unit's scopes are read when an address first falls in it.
#include "viewer-core/symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include <algorithm>
#include <filesystem>

#include "viewer-core/symbols/demangle.h"

namespace candor {
namespace {

constexpr uint32_t kNone = UINT32_MAX;
constexpr int kMaxDepth = 256;
constexpr int kMaxOverlaps = 8;

const char* text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

std::string full_path(const std::string& folder, const char* file) {
  if (!file) return {};
  const std::string_view name = file;
  // With a relative compilation folder, libdw may have joined the two already.
  const bool whole = name.starts_with('/') || name.starts_with(folder + "/");
  const std::string path = whole || folder.empty() ? std::string(name) : folder + "/" + file;
  return path.find("./") == std::string::npos ? path
                                              : std::filesystem::path(path).lexically_normal().string();
}

/// The file that attribute `name` refers to. libdw's own lookup rejects number 0, which clang uses.
const char* file_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number) != 0 ||
      !dwarf_cu_die(attribute.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0)
    return nullptr;
  return dwarf_filesrc(files, number, nullptr, nullptr);
}

}  // namespace

DebugInfo::DebugInfo(const ModuleFiles& files, const SearchPaths& search) {
  const ElfFile* file = files.with_dwarf();
  if (file) dwarf_.reset(dwarf_begin_elf(file->handle(), DWARF_C_READ, nullptr));
  if (!dwarf_) return;

  const char* link = nullptr;
  const void* id = nullptr;
  if (const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &link, &id); size > 1) {
    shared_file_ = find_shared_debug_file(link, {static_cast<const char*>(id), static_cast<size_t>(size)},
                                          files.debug_folder, search);
    if (shared_file_) shared_.reset(dwarf_begin_elf(shared_file_->handle(), DWARF_C_READ, nullptr));
    // Left to itself, libdw would take any file of that name.
    if (shared_) dwarf_setalt(dwarf_.get(), shared_.get());
    scopes_usable_ = static_cast<bool>(shared_);
    lacks_parts_ = !shared_;
  }

  // clang writes no .debug_aranges, but every unit states its own ranges.
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    if (!die.addr) continue;
    add_ranges(die, units_.size(), unit_ranges_);
    units_.push_back({die});
  }
  std::ranges::stable_sort(unit_ranges_, {}, &Range::start);
}

void DebugInfo::add_ranges(Dwarf_Die& die, uint32_t owner, std::vector<Range>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;)
    if (start > 1 && start < end)
      ranges.push_back({start, end, owner});  // Linkers put discarded code at 0 or 1.
}

const DebugInfo::Range* DebugInfo::find(const std::vector<Range>& sorted, uint64_t address) {
  auto at = std::ranges::upper_bound(sorted, address, {}, &Range::start);
  const auto reaches_address = [&](const Range& range) { return address < range.end; };
  for (int step = 0; step < kMaxOverlaps && at != sorted.begin(); ++step) {
    --at;
    if (!reaches_address(*at)) continue;
    // Of units that each had a copy of an inline function, the linker kept the first.
    const auto first_with_start = std::ranges::lower_bound(sorted, at->start, {}, &Range::start);
    return &*std::find_if(first_with_start, at, reaches_address);
  }
  return nullptr;
}

void DebugInfo::read_unit(Unit& unit) {
  unit.read = true;
  if (!scopes_usable_) return;
  if (const char* folder = text_attribute(unit.die, DW_AT_comp_dir)) unit.folder = folder;
  uint8_t type = 0;
  Dwarf_Die split{};
  if (dwarf_cu_info(unit.die.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) != 0) return;
  const bool is_split = type == DW_UT_skeleton && split.addr;
  lacks_parts_ |= type == DW_UT_skeleton && !is_split;
  read_children(unit, is_split ? split : unit.die, kNone, kNone, 0);
  std::ranges::stable_sort(unit.functions, {}, &Range::start);
}

void DebugInfo::read_children(Unit& unit, Dwarf_Die& parent, uint32_t scope, uint32_t function, int depth) {
  Dwarf_Die die;
  if (depth > kMaxDepth || dwarf_child(&parent, &die) != 0) return;
  do {
    const auto id = static_cast<uint32_t>(unit.scopes.size());
    switch (dwarf_tag(&die)) {
      case DW_TAG_subprogram: {
        const size_t before = unit.functions.size();
        add_ranges(die, id, unit.functions);
        const uint32_t own = unit.functions.size() > before ? id : kNone;
        if (own != kNone) unit.scopes.push_back({die, id});
        read_children(unit, die, own, own, depth + 1);
        break;
      }
      case DW_TAG_inlined_subroutine:
        if (function == kNone) break;
        unit.scopes.push_back({die, scope});
        add_ranges(die, id, unit.scopes[function].inlined);
        read_children(unit, die, id, function, depth + 1);
        break;
      case DW_TAG_class_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
      case DW_TAG_lexical_block:
      case DW_TAG_namespace:
      case DW_TAG_module: read_children(unit, die, scope, function, depth + 1); break;
      default: break;
    }
  } while (dwarf_siblingof(&die, &die) == 0);
}

const std::string& DebugInfo::name_of(Dwarf_Die& die) {
  const char* name = nullptr;
  for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name})
    if (!name) name = text_attribute(die, attribute);
  const auto [entry, is_new] = names_.try_emplace(name);
  if (is_new && name) entry->second = demangle(name);
  return entry->second;
}

std::vector<SourceFrame> DebugInfo::frames_at(uint64_t address) {
  std::vector<SourceFrame> frames(1);
  const Range* unit_range = find(unit_ranges_, address);
  if (!unit_range) return frames;
  Unit& unit = units_[unit_range->owner];
  if (!unit.read) read_unit(unit);

  int line = 0;
  if (Dwarf_Line* row = dwarf_getsrc_die(&unit.die, address);
      row && dwarf_lineno(row, &line) == 0 && line > 0) {
    frames[0].file = full_path(unit.folder, dwarf_linesrc(row, nullptr, nullptr));
    frames[0].line = line;
  }
  const Range* function = find(unit.functions, address);
  if (!function) return frames;
  uint32_t id = function->owner;
  for (const Range& range : unit.scopes[function->owner].inlined)
    if (address >= range.start && address < range.end) id = range.owner;

  for (;; id = unit.scopes[id].parent) {
    Dwarf_Die& die = unit.scopes[id].die;
    frames.back().function = name_of(die);
    frames.back().declared_in = full_path(unit.folder, file_attribute(die, DW_AT_decl_file));
    if (id == function->owner) return frames;
    frames.back().inlined = true;
    if (frames.back().function.empty()) frames.pop_back();
    Dwarf_Attribute attribute;
    Dwarf_Word call_line = 0;
    dwarf_formudata(dwarf_attr(&die, DW_AT_call_line, &attribute), &call_line);
    frames.push_back({.file = full_path(unit.folder, file_attribute(die, DW_AT_call_file)),
                      .line = static_cast<uint32_t>(call_line)});
  }
}

}  // namespace candor
