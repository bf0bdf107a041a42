// DWARF is a list of compilation units, each a tree of scopes. An address is resolved in three steps: find
// its unit, find the function in that unit, and find the innermost inlined call in that function. The frames
// are then the scopes from there up to the function. The line table gives the innermost frame its line, and
// every other frame has the line of the call that was inlined into it.
//
// Only the units' ranges are read at the start. A unit's scopes are read when an address first falls in it.
#include "viewer-core/symbols/debug_info.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "viewer-core/symbols/demangle.h"

namespace candor {
namespace {

constexpr uint32_t kNone = UINT32_MAX;
constexpr int kMaxDepth = 256;
constexpr int kMaxOverlaps = 8;
constexpr size_t kMaxFoldedUnits = 16;

std::string full_path(const std::string& folder, const char* file) {
  if (!file) return {};
  const std::string_view name = file;
  // With a relative compilation folder, libdw may have joined the two already.
  const bool whole = name.starts_with('/') || name.starts_with(folder + "/");
  const std::string path = whole || folder.empty() ? std::string(name) : folder + "/" + file;
  return path.find("./") == std::string::npos ? path
                                              : std::filesystem::path(path).lexically_normal().string();
}

}  // namespace

DebugInfo::DebugInfo(const ModuleFiles& files, const SymbolTable& symbols, const SearchPaths& search)
    : symbols_(symbols), dwarf_(files, search, problems_), split_units_(files, search, problems_) {
  if (!dwarf_.handle()) return;
  is_linked_by_gold_ = files.with_dwarf()->section(".note.gnu.gold-version") != nullptr;

  // clang writes no .debug_aranges, but every unit states its own ranges.
  Dwarf_CU* at = nullptr;
  Dwarf_Half version = 0;
  Dwarf_Die die;
  int status = 0;
  while ((status = dwarf_get_units(dwarf_.handle(), at, &at, &version, nullptr, &die, nullptr)) == 0) {
    if (!die.addr) {
      problems_.note_unreadable(fmt::format("a unit is of an unknown kind, in DWARF version {}", version));
      continue;
    }
    if (dwarf_tag(&die) == DW_TAG_invalid) problems_.note_libdw_error("cannot read a unit");
    units_.push_back({die});
    add_ranges(units_.back(), die, units_.size() - 1, unit_ranges_);
  }
  if (status < 0) problems_.note_libdw_error("cannot list its units");
  std::ranges::stable_sort(unit_ranges_, {}, &Range::start);
}

void DebugInfo::add_ranges(const Unit& unit, Dwarf_Die& die, uint32_t owner, std::vector<Range>& ranges) {
  Dwarf_Addr unit_base = 0;
  Dwarf_Die skeleton = unit.die;
  if (die.cu == unit.unlinked && dwarf_hasattr(&die, DW_AT_ranges)) dwarf_lowpc(&skeleton, &unit_base);
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  ptrdiff_t next = 0;
  while ((next = dwarf_ranges(&die, next, &base, &start, &end)) > 0) {
    const Dwarf_Addr shift = base == 0 ? unit_base : 0;
    const bool is_discarded = start + shift <= 1;  // Linkers put such code at 0 or 1.
    if (!is_discarded && start < end) ranges.push_back({start + shift, end + shift, owner});
  }
  if (next < 0) problems_.note_libdw_error("cannot read a range of addresses");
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
  Dwarf_Lines* lines = nullptr;
  size_t line_count = 0;
  if (dwarf_hasattr(&unit.die, DW_AT_stmt_list) && dwarf_getsrclines(&unit.die, &lines, &line_count) != 0)
    problems_.note_libdw_error("cannot read a line table");
  if (!dwarf_.has_scopes()) return;
  if (const char* folder = text_attribute(unit.die, DW_AT_comp_dir)) unit.folder = folder;

  uint8_t type = 0;
  Dwarf_Die root{};
  dwarf_cu_info(unit.die.cu, nullptr, &type, nullptr, &root, nullptr, nullptr, nullptr);
  if (type != DW_UT_skeleton) root = unit.die;
  if (!root.addr) {
    const std::optional<Dwarf_Die> split = split_units_.find(unit.die);
    problems_.lacks_parts |= !split;
    root = split.value_or(unit.die);
    if (split) unit.unlinked = split->cu;
  }
  read_children(unit, root, kNone, kNone, 0);
  std::ranges::stable_sort(unit.functions, {}, &Range::start);
}

void DebugInfo::read_children(Unit& unit, Dwarf_Die& parent, uint32_t scope, uint32_t function, int depth) {
  if (depth > kMaxDepth) return problems_.note_unreadable(fmt::format("scopes nest over {} deep", kMaxDepth));
  Dwarf_Die die;
  int status = dwarf_child(&parent, &die);
  for (; status == 0; status = dwarf_siblingof(&die, &die)) {
    const auto id = static_cast<uint32_t>(unit.scopes.size());
    switch (dwarf_tag(&die)) {
      case DW_TAG_subprogram: {
        const size_t before = unit.functions.size();
        add_ranges(unit, die, id, unit.functions);
        const uint32_t own = unit.functions.size() > before ? id : kNone;
        if (own != kNone) {
          unit.scopes.push_back({die, id});
          unit.starts.emplace(declaration_of(die).addr, unit.functions[before].start);
        }
        read_children(unit, die, own, own, depth + 1);
        break;
      }
      case DW_TAG_inlined_subroutine:
        if (function == kNone) break;
        unit.scopes.push_back({die, scope});
        add_ranges(unit, die, id, unit.scopes[function].inlined);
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
  }
  if (status < 0) problems_.note_libdw_error("cannot read a unit's scopes");
}

/// The file that attribute `name` refers to. libdw's own lookup rejects number 0, which clang uses.
std::string DebugInfo::file_attribute(Unit& unit, Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(inherited_attribute(die, name, attribute), &number) != 0) return {};
  Dwarf_Die owner = unit.die;
  if (attribute.cu != unit.unlinked)
    dwarf_cu_die(attribute.cu, &owner, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&owner, &files, nullptr) != 0) return {};
  return full_path(unit.folder, dwarf_filesrc(files, number, nullptr, nullptr));
}

/// A C++ function that is also compiled on its own has that symbol's name, so that both are one function.
std::string DebugInfo::name_of(const Unit& unit, Dwarf_Die& die) {
  if (linkage_name(die)) return names_.name_of(die);
  const auto start = unit.starts.find(declaration_of(die).addr);
  const std::optional<Symbol> symbol =
      start == unit.starts.end() ? std::nullopt : symbols_.find(start->second);
  if (!symbol || !symbol->name.starts_with("_Z") || symbol->names().size() > 1) return names_.name_of(die);
  const std::string without_clone_suffix = symbol->name.substr(0, symbol->name.find('.'));
  return demangle(without_clone_suffix);
}

std::vector<std::string> DebugInfo::folded_functions_at(uint64_t address) {
  if (!is_linked_by_gold_) return {};
  std::vector<uint32_t> owners;
  if (const Range* holder = find(unit_ranges_, address)) owners.push_back(holder->owner);
  for (const Range& range : std::ranges::equal_range(unit_ranges_, address, {}, &Range::start))
    if (owners.size() < kMaxFoldedUnits) owners.push_back(range.owner);

  std::vector<std::string> names;
  for (const uint32_t owner : owners) {
    Unit& unit = units_[owner];
    if (!unit.read) read_unit(unit);
    for (const Range& function : std::ranges::equal_range(unit.functions, address, {}, &Range::start)) {
      std::string name = names_.name_of(unit.scopes[function.owner].die);
      if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    }
  }
  return names;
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
    frames.back().function = name_of(unit, die);
    Dwarf_Die declaration = names_.placed_declaration(die);
    frames.back().declared_in = file_attribute(unit, declaration, DW_AT_decl_file);
    frames.back().lambda_line = names_.lambda_line(die);
    if (id == function->owner) return frames;
    frames.back().inlined = true;
    if (frames.back().function.empty()) frames.pop_back();
    Dwarf_Attribute attribute;
    Dwarf_Word call_line = 0;
    dwarf_formudata(dwarf_attr(&die, DW_AT_call_line, &attribute), &call_line);
    frames.push_back(
        {.file = file_attribute(unit, die, DW_AT_call_file), .line = static_cast<uint32_t>(call_line)});
  }
}

}  // namespace candor
