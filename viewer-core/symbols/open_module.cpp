#include "viewer-core/symbols/open_module.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "viewer-core/symbols/debug_info.h"
#include "viewer-core/symbols/function_names.h"

namespace candor {
namespace {

constexpr int kMaxOverlappingSymbols = 64;

/// A JIT compiler reuses addresses, and its map does not say when: then all the candidates are named.
std::optional<Symbol> find_kept(const std::vector<Symbol>& sorted, uint64_t address, bool is_jit) {
  std::optional<Symbol> found;
  std::set<std::string_view> names;
  auto at = std::ranges::upper_bound(sorted, address, {}, &Symbol::start);
  for (int step = 0; step < kMaxOverlappingSymbols && at != sorted.begin() && (is_jit || !found); ++step) {
    --at;
    if (!at->contains(address) || !names.insert(at->name).second) continue;
    if (found)
      found->name += " or " + at->name;
    else
      found = *at;
  }
  return found;
}

}  // namespace

std::string module_name(const Module& module) {
  return module.kind == ModuleKind::lost && module.path.empty() ? "[damaged]" : base_name(module.path);
}

OpenModule::OpenModule(Module module, const SearchPaths& search)
    : module_(std::move(module)), search_(search) {}
OpenModule::~OpenModule() = default;

void OpenModule::open(const std::vector<Symbol>* kept) {
  if (debug_info_) return;
  files_ = find_module_files(module_, search_, kept ? *kept : std::span<const Symbol>());
  symbols_ = SymbolTable::of(files_.binary.get(), files_.debug.get());
  debug_info_ = std::make_unique<DebugInfo>(files_, symbols_, search_);
}

std::vector<SourceFrame> OpenModule::frames_at(uint64_t address, const std::vector<Symbol>* kept) {
  open(kept);
  std::optional<Symbol> symbol = symbols_.find(address);
  if (kept && (!symbol || symbol->name.empty()))
    if (auto saved = find_kept(*kept, address, module_.kind == ModuleKind::anonymous))
      symbol = std::move(saved);

  std::vector<SourceFrame> frames = debug_info_->frames_at(address);
  SourceFrame& outermost = frames.back();
  if (symbol && !symbol->name.empty()) name_by_symbol(*symbol, outermost);
  // clang before version 17 does not say which function an OpenMP region is in.
  if (outermost.function.starts_with(".omp_outlined.") && !outermost.declared_in.empty())
    outermost.function += " in " + base_name(outermost.declared_in);
  if (outermost.function.empty()) {
    outermost.named = false;
    outermost.function = placeholder_name(symbol);
  }
  return frames;
}

bool OpenModule::is_gone() const {
  const bool is_file = module_.kind == ModuleKind::elf && module_.path.starts_with('/');
  if (!debug_info_ || !is_file) return false;
  const bool nothing_found = !files_.binary && !files_.with_dwarf();
  return nothing_found || debug_info_->problems().lacks_parts;
}

std::string OpenModule::why_unreadable() const {
  return debug_info_ ? debug_info_->problems().unreadable : "";
}

std::string OpenModule::placeholder_name(const std::optional<Symbol>& symbol) const {
  std::string name = module_name(module_);
  if (symbol) return fmt::format("{}+{:#x}", name, symbol->start);
  const bool is_label = module_.kind != ModuleKind::elf && name.starts_with('[');  // Such as `[kernel]`
  if (is_label) return name;
  return fmt::format("[unknown in {}]", name);
}

void OpenModule::name_by_symbol(const Symbol& symbol, SourceFrame& frame) {
  const auto [entry, is_new] = functions_.try_emplace({symbol.start, symbol.name});
  std::vector<std::string>& candidates = entry->second;
  if (is_new) {
    // In Go and in a JIT compiler's names, `main.cold` is a function like any other.
    const bool is_go = files_.binary && files_.binary->section(".go.buildinfo");
    candidates = functions_of(symbol, !is_go && module_.kind != ModuleKind::anonymous);
    std::vector<std::string> described = debug_info_->folded_functions_at(symbol.start);
    if (described.size() > candidates.size()) candidates = std::move(described);
  }
  frame.shared = candidates.size() > 1;
  if (frame.shared || !is_numbered_form(candidates[0], frame.function)) frame.function = one_of(candidates);
}

}  // namespace candor
