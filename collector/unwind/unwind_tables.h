// What unwinding needs from one module. Each part is read on the file thread when it is first needed.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "collector/host/code_file.h"
#include "collector/unwind/code_bytes.h"
#include "collector/unwind/frame_table.h"
#include "schemas/elf/symbol_table.h"

namespace candor {

struct FoundRule {
  Rule rule;
  RuleOrigin origin = RuleOrigin::table;
};

class UnwindTables {
 public:
  UnwindTables(const CodeFile& code, FileThread& files, const SearchPaths& search)
      : module_(code.module()), file_(code.file()), files_(files), search_(search) {}

  /// The rule for an instruction at `address`, or for a call that returns to `address + 1`. Nothing while the
  /// file system is too slow to say.
  std::optional<FoundRule> rule_at(uint64_t address, bool is_return, ComplexRule& complex);
  /// The same from the machine code alone, whatever a table says.
  std::optional<FoundRule> rule_in_code(uint64_t address, bool is_return, ComplexRule& complex);
  std::optional<Symbol> function_at(uint64_t address);
  bool in_plt(uint64_t address);

  size_t memory() const { return memory_ + (bytes_ ? bytes_->memory() : 0); }

 private:
  struct Basics {
    std::shared_ptr<const ElfFile> elf;  // Null if the file is not, or no longer, readable
    std::shared_ptr<FrameTable> eh_frame;
    bool is_musl = false;
    bool is_go = false;
    bool is_walkable = false;  // Rules can be inferred from its code.
  };
  /// The machine code on either side of a program counter.
  struct Code {
    std::string before;  // arch::kLongestCall bytes, with zeros before the start of the segment
    std::string after;
  };

  const Basics* basics();
  const SymbolTable* symbols();
  std::optional<Code> code_around(uint64_t pc, bool is_return);
  std::optional<FoundRule> table_rule(uint64_t address, ComplexRule& complex);
  bool table_ignores_stack_moves(uint64_t pc);
  std::optional<FoundRule> best_rule(uint64_t address, bool is_return, ComplexRule& complex);
  std::optional<Rule> check_return(Rule rule, uint64_t pc, const Code& code, ComplexRule& complex);

  Module module_;
  OpenFile file_;
  FileThread& files_;
  const SearchPaths& search_;
  size_t memory_ = 0;

  FileJob<Basics> loading_basics_;
  FileJob<std::shared_ptr<FrameTable>> loading_debug_frame_;
  FileJob<SymbolTable> loading_symbols_;
  const Basics* basics_ = nullptr;
  const std::shared_ptr<FrameTable>* debug_frame_ = nullptr;
  const SymbolTable* symbols_ = nullptr;
  std::optional<CodeBytes> bytes_;  // Once there is an ELF file in `basics_`
};

}  // namespace candor
