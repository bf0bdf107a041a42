// Saves the name of every sampled function with the result, so that it outlives the binaries.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "collector/storage/ledger.h"
#include "schemas/elf/symbol_table.h"
#include "schemas/format/trace.h"

namespace candor {

/// Where the names of one module can be read.
struct NameSource {
  std::shared_ptr<const Fd> file;  // An ELF file, as it was at `version`
  uint64_t version = 0;
  uint32_t pid = 0;  // For anonymous code: whose perf-PID.map names it, by its pid in its own namespace
  uint32_t inner_pid = 0;
  Nanos started_realtime = 0;
  std::optional<uint32_t> user;  // Of that process; unknown once it has ended
};

/// Used by one thread. What it cannot save becomes `names_not_kept`.
class NameKeeper {
 public:
  NameKeeper(std::string path, Ledger& ledger) : path_(std::move(path)), ledger_(ledger) {}

  /// `sources` has an entry for each module of `trace`.
  void keep(const Trace& trace, const std::vector<NameSource>& sources);
  /// Reads the JIT maps one last time: some runtimes write them only as they exit.
  void close();

 private:
  struct Table {
    SymbolTable symbols;
    uint64_t last_used = 0;
  };
  struct Jit {
    NameSource source;
    Fd map;
    std::set<uint64_t> addresses;
    std::set<uint32_t> users;  // All that the process was seen to run as
    std::string refusal;       // Why the map that is there is not used

    void open_map();
  };

  const SymbolTable* table_for(const Module& module, const NameSource& source);
  void note_jit(uint64_t key, const NameSource& source, const std::vector<uint64_t>& addresses);
  void keep(const Module& module, const NameSource& source, std::vector<uint64_t> addresses);
  /// The kernel's names and JIT maps take long to read, which a short run would feel. They wait for this.
  void catch_up();
  void read_jit_maps();
  void forget_jits();
  void save(uint64_t key, std::vector<Symbol> symbols);
  void report_not_kept(size_t count, std::string why);

  std::string path_;
  Ledger& ledger_;
  Fd file_;
  uint64_t file_bytes_ = 0;
  std::map<uint64_t, Table> tables_;
  uint64_t uses_ = 0;
  std::unordered_set<uint64_t> saved_;  // Hashes; forgetting them only repeats a name in the file
  std::map<uint64_t, Jit> jits_;
  size_t jit_addresses_ = 0;
  Module kernel_;
  std::vector<uint64_t> kernel_addresses_;
  Nanos created_ = now();
  Nanos caught_up_ = created_;
};

}  // namespace candor
