#include "viewer-core/symbols/scope_names.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "viewer-core/symbols/demangle.h"
#include "viewer-core/symbols/dwarf_file.h"

namespace candor {
namespace {

constexpr int kMaxScopes = 64;

Dwarf_Word line_of(Dwarf_Die& die) {
  Dwarf_Attribute attribute;
  Dwarf_Word line = 0;
  dwarf_formudata(inherited_attribute(die, DW_AT_decl_line, attribute), &line);
  return line;
}

bool is_unit(Dwarf_Die& die) {
  Dwarf_Die unit;
  return !dwarf_diecu(&die, &unit, nullptr, nullptr) || unit.addr == die.addr;
}

}  // namespace

Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < kMaxReferences; ++step) {
    std::optional<Dwarf_Die> next = origin_of(die);
    if (!next) next = referenced_by(die, DW_AT_signature);
    if (!next) break;
    die = *next;
  }
  return die;
}

const char* linkage_name(Dwarf_Die& die) {
  const char* name = text_attribute(die, DW_AT_linkage_name);
  return name ? name : text_attribute(die, DW_AT_MIPS_linkage_name);
}

const std::vector<Dwarf_Die>& ScopeNames::children_of(Dwarf_Die& parent) {
  const auto [entry, is_new] = children_.try_emplace(parent.addr);
  Dwarf_Die child;
  if (is_new && dwarf_child(&parent, &child) == 0) {
    do entry->second.push_back(child);
    while (dwarf_siblingof(&child, &child) == 0);
  }
  return entry->second;
}

/// The innermost DIE around `die` that is more than a block. DIEs do not point to their parents, but each
/// lies between its parent and that one's next sibling.
Dwarf_Die ScopeNames::scope_of(Dwarf_Die& die) {
  Dwarf_Die at{};
  dwarf_diecu(&die, &at, nullptr, nullptr);
  Dwarf_Die scope = at;
  while (at.addr && at.addr != die.addr) {
    if (dwarf_tag(&at) != DW_TAG_lexical_block) scope = at;
    const std::vector<Dwarf_Die>& children = children_of(at);
    const auto after = std::ranges::upper_bound(children, die.addr, {}, &Dwarf_Die::addr);
    if (after == children.begin()) break;
    at = *std::prev(after);
  }
  return scope;
}

bool ScopeNames::is_overloaded(Dwarf_Die& function, Dwarf_Die& scope) {
  const char* name = dwarf_diename(&function);
  const Dwarf_Word line = line_of(function);
  return std::ranges::any_of(children_of(scope), [&](Dwarf_Die other) {
    const bool is_declaration = dwarf_tag(&other) == DW_TAG_subprogram && dwarf_hasattr(&other, DW_AT_name);
    const char* other_name = is_declaration ? dwarf_diename(&other) : nullptr;
    return other_name && std::strcmp(name, other_name) == 0 && line_of(other) != line;
  });
}

Dwarf_Die ScopeNames::placed_declaration(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  if (inherited_attribute(function, DW_AT_decl_file, attribute)) return function;
  Dwarf_Die declaration = declaration_of(function);
  return scope_of(declaration);
}

uint32_t ScopeNames::lambda_line(Dwarf_Die& function) {
  const char* name = text_attribute(function, DW_AT_name);
  if (!name || !std::string_view(name).starts_with("operator()")) return 0;
  Dwarf_Die declaration = declaration_of(function);
  Dwarf_Die type = scope_of(declaration);
  const char* type_name = text_attribute(type, DW_AT_name);
  if (type_name && type_name[0] != '<' && type_name[0] != '.') return 0;  // GCC writes `<lambda(int)>`.
  return line_of(declaration) != 0 ? line_of(declaration) : line_of(type);
}

std::string ScopeNames::unnamed_type(Dwarf_Die& type) {
  const bool is_lambda = std::ranges::any_of(children_of(type), [](Dwarf_Die member) {
    const char* name = text_attribute(member, DW_AT_name);
    return name && std::string_view(name).starts_with("operator()");
  });
  int column = 0;
  dwarf_decl_column(&type, &column);
  return fmt::format("{{{} at {}:{}}}", is_lambda ? "lambda" : "unnamed type", line_of(type), column);
}

std::string ScopeNames::compose(Dwarf_Die& die, int depth) {
  const int tag = dwarf_tag(&die);
  const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
  if (const char* mangled = is_function ? linkage_name(die) : nullptr) return demangle(mangled);

  Dwarf_Die declaration = declaration_of(die);
  const char* own_name = dwarf_diename(&declaration);
  if (!own_name && is_function) return {};
  std::string name = own_name                  ? own_name
                     : tag == DW_TAG_namespace ? "(anonymous namespace)"
                                               : unnamed_type(declaration);
  Dwarf_Die scope = scope_of(declaration);
  if (is_function && is_overloaded(declaration, scope))
    name += fmt::format(" [line {}]", line_of(declaration));
  if (is_unit(scope) || depth == kMaxScopes) return name;
  return name_at_depth(scope, depth + 1) + "::" + name;
}

const std::string& ScopeNames::name_at_depth(Dwarf_Die& die, int depth) {
  // All inlined calls of a function refer to one DIE.
  const std::optional<Dwarf_Die> origin = referenced_by(die, DW_AT_abstract_origin);
  const void* key = origin && dwarf_tag(&die) == DW_TAG_inlined_subroutine ? origin->addr : die.addr;
  if (const auto known = names_.find(key); known != names_.end()) return known->second;
  std::string name = compose(die, depth);
  return names_[key] = std::move(name);
}

}  // namespace candor
