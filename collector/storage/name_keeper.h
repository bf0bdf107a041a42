// Saves the name of every sampled function with the result, so that it outlives the binaries.
//
// An ELF file's names are saved at once, while the file is still as it was. The kernel's symbols and JIT maps
// take long to read, which a short run would feel, so their addresses are deferred: for 5 s, or to the end.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "collector/storage/jit_map.h"
#include "collector/storage/name_request.h"
#include "collector/storage/names_file.h"
#include "collector/storage/writer_settings.h"
#include "schemas/elf/symbol_table.h"

namespace candor {

/// Used by one thread, which any call may block for as long as a file system likes.
class NameKeeper {
 public:
  NameKeeper(NamesFile& file, WriterSettings settings) : file_(file), settings_(std::move(settings)) {}

  void keep(const SampledModule& sampled);
  /// Call after the modules of each batch. Saves the deferred names if it is time to.
  void end_batch(double kernel_or_jit_share);
  /// Saves the deferred names one last time: some runtimes write their maps only as they exit.
  void close();

  size_t deferred_addresses() const { return kernel_.addresses.size() + jit_addresses_; }

 private:
  struct CachedTable {
    SymbolTable symbols;
    uint64_t last_used = 0;
  };

  void save_from_table(const SampledModule& sampled);
  const SymbolTable* table_for(const SampledModule& sampled);
  std::optional<SymbolTable> read_table(const SampledModule& sampled) const;
  void make_room_for_table(size_t bytes);
  void defer_kernel(const SampledModule& sampled);
  void defer_jit(const SampledModule& sampled);
  void save_deferred();
  void save_jit_names();
  void forget_jit_maps();

  NamesFile& file_;
  const WriterSettings settings_;
  std::map<uint64_t, CachedTable> tables_;  // By module key, like `jit_maps_`
  uint64_t table_uses_ = 0;
  std::map<uint64_t, JitMap> jit_maps_;
  size_t jit_addresses_ = 0;
  SampledModule kernel_;
  Nanos deferring_since_ = now();
  bool ever_saved_deferred_ = false;
};

}  // namespace candor
