// One module that the target has mapped, and what unwinding needs from it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "collector/unwind/frame_table.h"
#include "schemas/elf/symbol_table.h"
#include "schemas/format/trace.h"

namespace candor {

/// The file stays open, so it outlives its name. It is parsed on first use, since most mapped files
/// are never sampled. Used by the loop thread only.
class CodeFile : public std::enable_shared_from_this<CodeFile> {
 public:
  /// For code without a readable file.
  explicit CodeFile(Module module);
  CodeFile(std::string path, Fd file);

  /// Never reused, unlike the object's address.
  uint32_t serial() const { return serial_; }
  const Module& module();
  const std::shared_ptr<const Fd>& file() const { return file_; }
  /// `file()->version()` when it was opened. Once that changes, the file is no longer what was mapped.
  uint64_t version() const { return version_; }

  /// What to add to an offset in the given mapping of the file to get a module address.
  uint64_t offset_to_address(uint64_t offset, uint64_t size);
  /// The rule for an instruction at `address`, or for a call that returns to `address + 1`.
  Rule rule_at(uint64_t address, bool is_return, ComplexRule& complex);
  std::optional<Symbol> function_at(uint64_t address);
  bool in_plt(uint64_t address);

  size_t memory() const;
  /// Frees the parsed tables, unless they were used since the last call.
  void unload_if_idle();

  /// The id that the module has in batch number `batch`.
  struct {
    uint64_t batch = 0;
    uint32_t id = 0;
  } interned;

 private:
  struct Parsed {
    std::unique_ptr<ElfFile> elf;
    std::unique_ptr<FrameTable> eh_frame;
    std::optional<std::unique_ptr<FrameTable>> debug_frame;  // Looked for once `eh_frame` fails
    std::optional<SymbolTable> symbols;
  };

  /// Null if the file is not, or no longer, readable.
  Parsed* parsed();
  Rule table_rule(Parsed& tables, uint64_t address, ComplexRule& complex);
  bool is_go_root(const Parsed& tables, uint64_t address);

  uint32_t serial_;
  Module module_;
  std::shared_ptr<const Fd> file_;
  uint64_t version_ = 0;
  bool identified_;
  bool used_ = false;
  std::optional<Parsed> parsed_;
};

}  // namespace candor
