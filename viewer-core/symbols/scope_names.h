// Names the functions that DWARF describes, so that no two share a name.
//
// Most have a mangled name that holds their scope. GCC gives none to an inlined function that other files
// cannot see, and Fortran has none for internal procedures. Those are named from the scopes around them:
//
//   (anonymous namespace)::Solver::run      advect()::{lambda at 4:30}::operator()      host::helper
#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <unordered_map>
#include <vector>

namespace candor {

/// The DIE that declares what `die` defines, or is an instance of.
Dwarf_Die declaration_of(Dwarf_Die die);
/// The mangled name, or null.
const char* linkage_name(Dwarf_Die& die);

class ScopeNames {
 public:
  /// Empty if the function has no name at all.
  const std::string& name_of(Dwarf_Die& function) { return name_at_depth(function, 0); }
  /// The function, or its class if only that says in which file it is. GCC gives none to a lambda's call.
  Dwarf_Die placed_declaration(Dwarf_Die& function);
  /// Where the function begins, if it is the call operator of a class without a name. Otherwise zero.
  uint32_t lambda_line(Dwarf_Die& function);

 private:
  const std::string& name_at_depth(Dwarf_Die& die, int depth);
  std::string compose(Dwarf_Die& die, int depth);
  const std::vector<Dwarf_Die>& children_of(Dwarf_Die& parent);
  Dwarf_Die scope_of(Dwarf_Die& die);
  bool is_overloaded(Dwarf_Die& function, Dwarf_Die& scope);
  std::string unnamed_type(Dwarf_Die& type);

  std::unordered_map<const void*, std::string> names_;  // By the address of the DIE
  std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
};

}  // namespace candor
