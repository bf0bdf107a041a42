#include "viewer-core/symbols/demangle.h"

#define HAVE_DECL_BASENAME 1  // Or libiberty declares its own, which clashes with glibc's.
#include <libiberty/demangle.h>

#include <cstdlib>
#include <memory>
#include <optional>

namespace candor {
namespace {

/// `__mesh_MOD_refine` (gfortran), `mesh_mp_refine_` (Intel) and `_QMmeshPrefine` (flang).
std::optional<std::string> fortran_module_procedure(std::string_view symbol) {
  struct Scheme {
    std::string_view prefix, separator, suffix;
  };
  for (const Scheme scheme : {Scheme{"__", "_MOD_", ""}, Scheme{"", "_mp_", "_"}, Scheme{"_QM", "P", ""}}) {
    if (!symbol.starts_with(scheme.prefix) || !symbol.ends_with(scheme.suffix)) continue;
    const std::string_view both =
        symbol.substr(scheme.prefix.size(), symbol.size() - scheme.prefix.size() - scheme.suffix.size());
    const size_t at = both.find(scheme.separator);
    if (at == std::string_view::npos || at == 0 || both.starts_with('_')) continue;
    return std::string(both.substr(0, at)).append("::").append(both.substr(at + scheme.separator.size()));
  }
  return std::nullopt;
}

}  // namespace

std::string demangle(const std::string& symbol) {
  constexpr std::string_view kPlt = "@plt";
  if (symbol.ends_with(kPlt)) return demangle(symbol.substr(0, symbol.size() - kPlt.size())).append(kPlt);
  if (symbol.starts_with("_Z") || symbol.starts_with("_R")) {
    const std::unique_ptr<char, decltype(&std::free)> readable(
        cplus_demangle(symbol.c_str(), DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI), std::free);
    if (readable) return readable.get();
  }
  return fortran_module_procedure(symbol).value_or(symbol);
}

}  // namespace candor
