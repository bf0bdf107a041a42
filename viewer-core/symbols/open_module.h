// One module's symbols and debug information.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schemas/elf/symbol_table.h"
#include "schemas/format/packed.h"
#include "viewer-core/symbols/module_files.h"

namespace candor {

class DebugInfo;

/// The name by which reports show a module.
std::string module_name(const Module& module);

/// Its files are opened on first need, by the one thread that works on it.
class OpenModule {
 public:
  OpenModule(Module module, const SearchPaths& search);
  ~OpenModule();

  /// `kept` are the symbols that the collector saw, if any.
  void open(const std::vector<Symbol>* kept = nullptr);
  /// Innermost first; never none.
  std::vector<SourceFrame> frames_at(uint64_t address, const std::vector<Symbol>* kept = nullptr);

  // These hold once it is open.
  const ModuleFiles& files() const { return files_; }
  const SymbolTable& symbols() const { return symbols_; }
  bool is_gone() const;
  std::string why_unreadable() const;

  /// For code without a name: `libm.so.6+0x4f20` where the function's start is known.
  std::string placeholder_name(const std::optional<Symbol>& symbol) const;

 private:
  void name_by_symbol(const Symbol& symbol, SourceFrame& frame);

  Module module_;
  const SearchPaths& search_;
  ModuleFiles files_;
  SymbolTable symbols_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::map<std::pair<uint64_t, std::string>, std::vector<std::string>> functions_;  // By symbol
};

}  // namespace candor
