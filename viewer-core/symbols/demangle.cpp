#include "viewer-core/symbols/demangle.h"

#include <fmt/format.h>
#include <pthread.h>

#include <optional>

#include "schemas/base/interner.h"
#include "schemas/base/units.h"

// From libiberty. conda-forge has the library with its compiler, but not the header.
extern "C" {
using DemangledPiece = void (*)(const char* piece, size_t size, void* context);
int cplus_demangle_v3_callback(const char* mangled, int options, DemangledPiece take, void* context);
int rust_demangle_callback(const char* mangled, int options, DemangledPiece take, void* context);
}

namespace candor {
namespace {

constexpr int kWithParameters = 1;          // DMGL_PARAMS
constexpr int kWithQualifiers = 2;          // DMGL_ANSI
constexpr int kNoRecursionLimit = 1 << 18;  // DMGL_NO_RECURSE_LIMIT
constexpr size_t kRecursionLimit = 2048;    // DEMANGLE_RECURSION_LIMIT

constexpr int kOptions = kWithParameters | kWithQualifiers;
constexpr size_t kLongestUsualName = kRecursionLimit / 2;
constexpr size_t kMaxReadableBytes = 64 * kKiB;
constexpr size_t kStackBytesPerLetter = kKiB;

struct CxxName {
  const std::string& mangled;
  std::string readable;
};

struct NameIsLongEnough {};

/// A few hundred bytes of a mangled name can stand for gigabytes, so this ends the demangler when it has
/// enough. That holds nothing but its stack.
void append_piece(const char* piece, size_t size, void* context) {
  auto& readable = *static_cast<std::string*>(context);
  readable.append(piece, size);
  if (readable.size() >= kMaxReadableBytes) throw NameIsLongEnough();
}

/// Of C++ or Rust. Empty if it is neither.
std::string demangle_bounded(const std::string& symbol, int options) {
  std::string readable;
  try {
    for (const auto demangler : {rust_demangle_callback, cplus_demangle_v3_callback}) {
      if (demangler(symbol.c_str(), options, append_piece, &readable)) break;
      readable.clear();
    }
  } catch (const NameIsLongEnough&) {
    readable += fmt::format("... [{:x}]", hash_bytes(symbol));
  }
  return readable;
}

/// libiberty refuses long names because it keeps them on the stack. A thread with a larger one can read them.
std::string demangle_long(const std::string& symbol) {
  const auto run = [](void* context) -> void* {
    auto& name = *static_cast<CxxName*>(context);
    name.readable = demangle_bounded(name.mangled, kOptions | kNoRecursionLimit);
    return nullptr;
  };
  CxxName name{symbol};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kMiB + symbol.size() * kStackBytesPerLetter);
  if (pthread_t thread; pthread_create(&thread, &attributes, run, &name) == 0) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return name.readable;
}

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
    const bool is_long = symbol.starts_with("_Z") && symbol.size() > kLongestUsualName;
    std::string readable = is_long ? demangle_long(symbol) : demangle_bounded(symbol, kOptions);
    if (!readable.empty()) return readable;
  }
  return fortran_module_procedure(symbol).value_or(symbol);
}

}  // namespace candor
