// Names addresses. In order of preference it uses the packed frames, the verified binaries and debug files,
// and the names that the collector kept.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "schemas/elf/elf_file.h"
#include "schemas/format/metadata.h"
#include "schemas/format/packed.h"
#include "schemas/format/trace.h"
#include "viewer-core/symbols/open_module.h"

namespace candor {

class Symbolizer {
 public:
  explicit Symbolizer(SearchPaths search);
  ~Symbolizer();
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;

  /// These replace the names of the previous recording.
  void use_kept_names(KeptNames names) { kept_ = std::move(names); }
  void add_packed(PackedFrames packed) {
    for (auto& [module, addresses] : packed) packed_[module].merge(addresses);
  }

  /// For each location, its frames, innermost first; never none. Modules are worked on in parallel.
  std::vector<std::vector<SourceFrame>> resolve(std::span<const Module> modules,
                                                std::span<const Location> locations);

  /// The names, by key, of modules whose debug information, or part of it, could not be found again.
  const std::map<uint64_t, std::string>& gone() const { return gone_; }
  /// By key, the modules whose debug information is there and cannot be read, each with the reason.
  const std::map<uint64_t, std::string>& unreadable() const { return unreadable_; }

 private:
  SearchPaths search_;
  KeptNames kept_;
  PackedFrames packed_;
  std::unordered_map<uint64_t, std::unique_ptr<OpenModule>> open_;
  size_t max_open_;
  std::map<uint64_t, std::string> gone_;
  std::map<uint64_t, std::string> unreadable_;
};

}  // namespace candor
