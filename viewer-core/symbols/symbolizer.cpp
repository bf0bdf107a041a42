#include "viewer-core/symbols/symbolizer.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>

#include "schemas/elf/symbol_table.h"
#include "viewer-core/symbols/debug_info.h"
#include "viewer-core/symbols/function_names.h"

namespace candor {
namespace {

constexpr size_t kMaxOpenModules = 4096;
constexpr size_t kDescriptorsPerModule = 4;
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

void in_parallel(size_t count, const std::function<void(size_t)>& work) {
  cpu_set_t cpus;
  const size_t cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  std::atomic<size_t> next = 0;
  const auto worker = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(cores, count)) others.push_back(std::async(std::launch::async, worker));
  worker();
  for (auto& other : others) other.get();
}

}  // namespace

std::string module_name(const Module& module) {
  return module.kind == ModuleKind::lost && module.path.empty() ? "[damaged]" : base_name(module.path);
}

/// Its files are opened on first need, by the one thread that works on it.
class Symbolizer::OpenModule {
 public:
  OpenModule(Module module, const SearchPaths& search) : module_(std::move(module)), search_(search) {}

  std::vector<SourceFrame> frames_at(uint64_t address, const std::vector<Symbol>* kept) {
    if (!debug_info_) {
      files_ = find_module_files(module_, search_, kept ? *kept : std::span<const Symbol>());
      symbols_ = SymbolTable::of(files_.binary.get(), files_.debug.get());
      debug_info_ = std::make_unique<DebugInfo>(files_, symbols_, search_);
    }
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

  bool is_gone() const {
    const bool is_file = module_.kind == ModuleKind::elf && module_.path.starts_with('/');
    if (!debug_info_ || !is_file) return false;
    const bool nothing_found = !files_.binary && !files_.with_dwarf();
    return nothing_found || debug_info_->problems().lacks_parts;
  }
  std::string why_unreadable() const { return debug_info_ ? debug_info_->problems().unreadable : ""; }

 private:
  /// For code without a name: `libm.so.6+0x4f20` where the function's start is known.
  std::string placeholder_name(const std::optional<Symbol>& symbol) const {
    std::string name = module_name(module_);
    if (symbol) return fmt::format("{}+{:#x}", name, symbol->start);
    const bool is_label = module_.kind != ModuleKind::elf && name.starts_with('[');  // Such as `[kernel]`
    if (is_label) return name;
    return fmt::format("[unknown in {}]", name);
  }

  void name_by_symbol(const Symbol& symbol, SourceFrame& frame) {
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

  Module module_;
  const SearchPaths& search_;
  ModuleFiles files_;
  SymbolTable symbols_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::map<std::pair<uint64_t, std::string>, std::vector<std::string>> functions_;  // By symbol
};

Symbolizer::Symbolizer(SearchPaths search) : search_(std::move(search)) {
  limit_debuginfod();
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  max_open_ = std::clamp<size_t>(files.rlim_cur / 2 / kDescriptorsPerModule, 1, kMaxOpenModules);
}

Symbolizer::~Symbolizer() = default;

std::vector<std::vector<SourceFrame>> Symbolizer::resolve(std::span<const Module> modules,
                                                          std::span<const Location> locations) {
  struct Job {
    const Module* module;
    std::vector<size_t> positions;
    OpenModule* open;
  };
  std::map<uint32_t, std::vector<size_t>> by_module;
  for (size_t i = 0; i < locations.size(); ++i) by_module[locations[i].module].push_back(i);

  std::vector<std::vector<SourceFrame>> frames(locations.size());
  const auto work = [&](const Job& job) {
    const auto kept = kept_.by_module.find(job.module->key());
    const auto packed = packed_.find(job.module->key());
    for (const size_t i : job.positions) {
      const uint64_t address = locations[i].address;
      if (packed != packed_.end() && packed->second.contains(address))
        frames[i] = packed->second.at(address);
      else
        frames[i] = job.open->frames_at(address, kept == kept_.by_module.end() ? nullptr : &kept->second);
    }
  };

  for (auto next = by_module.begin(); next != by_module.end();) {
    if (open_.size() >= max_open_) open_.clear();
    std::vector<Job> jobs;
    for (; next != by_module.end() && open_.size() < max_open_; ++next) {
      const Module& module = modules[next->first];
      std::unique_ptr<OpenModule>& open = open_[module.key()];
      if (!open) open = std::make_unique<OpenModule>(module, search_);
      jobs.push_back({&module, std::move(next->second), open.get()});
    }
    in_parallel(jobs.size(), [&](size_t i) { work(jobs[i]); });
    for (const Job& job : jobs) {
      const uint64_t key = job.module->key();
      if (const std::string reason = job.open->why_unreadable(); !reason.empty())
        unreadable_[key] = fmt::format("{} ({})", module_name(*job.module), reason);
      else if (job.open->is_gone())
        gone_[key] = module_name(*job.module);
    }
  }
  return frames;
}

}  // namespace candor
