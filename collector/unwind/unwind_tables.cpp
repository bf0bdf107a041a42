#include "collector/unwind/unwind_tables.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "collector/unwind/code_walk.h"
#include "collector/unwind/go_runtime.h"

namespace candor {
namespace {

constexpr size_t kHeaderMemory = 16 * kKiB;
// Start-up code without a table, such as the dynamic loader's, lies within this of the entry point.
constexpr uint64_t kEntryCodeBytes = 64;
constexpr Rule kRoot{.kind = Rule::Kind::root};

/// Whether `file` is x86-64 and starts up as musl does.
bool is_musl(const ElfFile& file) {
  // xor %rbp,%rbp; mov %rsp,%rdi; lea _DYNAMIC(%rip),%rsi
  return file.header().e_machine == EM_X86_64 &&
         file.read_loaded(file.header().e_entry, 9) == "\x48\x31\xed\x48\x89\xe7\x48\x8d\x35";
}

/// Whether it is the rule of a function's first instruction. Assembly that has `.cfi_startproc` and no other
/// directive claims that one throughout.
bool is_rule_of_entry(const Rule& rule) {
  const bool saves_nothing = rule.saved == decltype(rule.saved){};
  return rule.kind == Rule::Kind::simple && rule.cfa_register == arch::kStackPointer &&
         rule.cfa_offset == sizeof(uint64_t) && saves_nothing;
}

/// Whether the function has put something on the stack. The signal trampolines of C libraries have not.
bool has_frame(const Rule& rule) {
  return rule.kind == Rule::Kind::simple && std::cmp_greater(rule.cfa_offset, sizeof(uint64_t));
}

/// Not every C library describes its signal trampoline, but the kernel's frame is always the same.
Rule signal_rule(ComplexRule& complex) {
  complex = {.cfa = {{DW_OP_bregx, arch::kStackPointer, 0}}, .signal_frame = true};
  uint64_t offset = arch::kSignalRegistersOffset;
  for (const uint8_t number : arch::kSignalRegisters) {
    complex.registers[number] = {{DW_OP_bregx, arch::kStackPointer, offset}};
    offset += sizeof(uint64_t);
  }
  return {.kind = Rule::Kind::complex};
}

std::shared_ptr<FrameTable> read_debug_frame(const OpenFile& file, const Module& module,
                                             const SearchPaths& search) {
  const std::unique_ptr<ElfFile> binary = file.read_headers();
  if (!binary) return nullptr;
  if (std::shared_ptr<FrameTable> own = FrameTable::from_debug_frame(*binary)) return own;
  const auto debug =
      find_debug_file(binary.get(), module.path, module.build_id, search, ElfFile::Access::read);
  return debug ? FrameTable::from_debug_frame(*debug) : nullptr;
}

}  // namespace

const UnwindTables::Basics* UnwindTables::basics() {
  if (basics_) return basics_;
  basics_ = files_.load(loading_basics_, [file = file_] {
    Basics parts{file.read_headers()};
    if (!parts.elf) return parts;
    parts.eh_frame = FrameTable::from_eh_frame(*parts.elf);
    parts.is_musl = is_musl(*parts.elf);
    parts.is_go = parts.elf->section(".go.buildinfo") != nullptr;
    parts.is_walkable = !arch::kHasLinkRegister && parts.elf->header().e_machine == EM_X86_64 && !parts.is_go;
    return parts;
  });
  if (!basics_) return nullptr;
  memory_ += kHeaderMemory + (basics_->eh_frame ? basics_->eh_frame->memory() : 0);
  if (basics_->elf) bytes_.emplace(basics_->elf, files_);
  return basics_;
}

const SymbolTable* UnwindTables::symbols() {
  if (symbols_) return symbols_;
  symbols_ = files_.load(loading_symbols_,
                         [file = file_] { return SymbolTable::of(file.read_headers().get(), nullptr); });
  if (symbols_) memory_ += symbols_->memory();
  return symbols_;
}

std::optional<FoundRule> UnwindTables::table_rule(uint64_t address, ComplexRule& complex) {
  const Rule rule = basics_->eh_frame ? basics_->eh_frame->rule_at(address, complex) : Rule();
  if (rule.kind != Rule::Kind::none) return FoundRule{rule};
  if (!debug_frame_) {
    debug_frame_ = files_.load(loading_debug_frame_, [file = file_, module = module_, search = search_] {
      return read_debug_frame(file, module, search);
    });
    if (!debug_frame_) return std::nullopt;
    if (*debug_frame_) memory_ += (*debug_frame_)->memory();
  }
  if (!*debug_frame_) return FoundRule();
  const Rule other = (*debug_frame_)->rule_at(address, complex);
  return basics_->is_go ? FoundRule{with_go_frame_pointer(other), RuleOrigin::go_table} : FoundRule{other};
}

std::optional<UnwindTables::Code> UnwindTables::code_around(uint64_t pc, bool is_return) {
  Code code{.after = std::string(bytes_->at(pc).substr(0, CodeBytes::kLeastBytes))};
  // Near the start of a segment there are fewer.
  for (size_t size = is_return ? arch::kLongestCall : 0; size > 0 && code.before.empty(); --size)
    code.before = bytes_->at(pc - size).substr(0, size);
  code.before.insert(0, arch::kLongestCall - code.before.size(), '\0');
  return bytes_->take_miss() ? std::nullopt : std::optional(code);
}

std::optional<FoundRule> UnwindTables::rule_in_code(uint64_t address, bool is_return, ComplexRule& complex) {
  if (!basics()) return std::nullopt;
  if (!basics_->is_walkable) return FoundRule();
  const CodeReader code = [this](uint64_t from) { return bytes_->at(from); };
  const Rule rule = rule_from_code(code, address + is_return, is_return, complex);
  if (bytes_->take_miss()) return std::nullopt;
  return rule.kind == Rule::Kind::none ? FoundRule() : FoundRule{rule, RuleOrigin::code};
}

/// For an address that has the rule of a function's entry.
bool UnwindTables::table_ignores_stack_moves(uint64_t pc) {
  if (!basics_->is_walkable) return false;
  const std::optional<uint64_t> later =
      after_next_stack_move([this](uint64_t from) { return bytes_->at(from); }, pc);
  ComplexRule unused;
  const std::optional<FoundRule> found = later ? table_rule(*later, unused) : std::nullopt;
  return found && is_rule_of_entry(found->rule);
}

/// The table's, unless it has none or the code shows it to be wrong.
std::optional<FoundRule> UnwindTables::best_rule(uint64_t address, bool is_return, ComplexRule& complex) {
  const std::optional<FoundRule> listed = table_rule(address, complex);
  if (!listed) return std::nullopt;
  if (listed->rule.kind == Rule::Kind::none)
    return in_plt(address) ? listed : rule_in_code(address, is_return, complex);

  const bool is_wrong = is_rule_of_entry(listed->rule) && table_ignores_stack_moves(address + is_return);
  if (bytes_->take_miss()) return std::nullopt;
  if (!is_wrong) return listed;
  const std::optional<FoundRule> inferred = rule_in_code(address, is_return, complex);
  if (inferred && inferred->rule.kind == Rule::Kind::none) return FoundRule{{.kind = Rule::Kind::malformed}};
  return inferred;
}

/// A true return address follows a call. Any other is the mark of a root, or a sign of a wrong step before.
std::optional<Rule> UnwindTables::check_return(Rule rule, uint64_t pc, const Code& code,
                                               ComplexRule& complex) {
  if (arch::ends_in_call(code.before)) {
    rule.call_distance = arch::call_distance(code.before).value_or(Rule::kIndirect);
    // musl calls `main` and each thread's function through a pointer, and never returns after that.
    const bool never_returns = basics_->is_musl && rule.kind == Rule::Kind::none;
    return never_returns && rule.call_distance == Rule::kIndirect ? kRoot : rule;
  }
  // Whoever makes a fiber plants the start of a function as its first return address.
  if (arch::is_fiber_root(code.after)) return kRoot;
  const std::optional<FoundRule> planted = table_rule(pc, complex);
  if (!planted) return std::nullopt;
  return planted->rule.kind == Rule::Kind::root ? kRoot : Rule{.kind = Rule::Kind::misplaced};
}

std::optional<FoundRule> UnwindTables::rule_at(uint64_t address, bool is_return, ComplexRule& complex) {
  if (!basics()) return std::nullopt;
  if (!basics_->elf) return FoundRule();
  // Most new addresses are of this kind, and reading their code would cost a system call.
  if (!is_return && !basics_->is_go && basics_->eh_frame) {
    const Rule listed = basics_->eh_frame->rule_at(address, complex);
    if (has_frame(listed)) return FoundRule{listed};
  }

  const uint64_t pc = address + is_return;
  const std::optional<Code> code = code_around(pc, is_return);
  if (!code) return std::nullopt;
  if (arch::is_signal_return(code->after)) return FoundRule{signal_rule(complex)};

  std::optional<FoundRule> found = best_rule(address, is_return, complex);
  if (!found) return std::nullopt;
  const uint64_t entry = basics_->elf->header().e_entry;
  const bool has_table = found->rule.kind != Rule::Kind::none && found->origin != RuleOrigin::code;
  const bool is_near_entry = entry != 0 && address - entry < kEntryCodeBytes;
  if (!has_table && is_near_entry) return FoundRule{kRoot};
  if (basics_->is_go) {
    if (!symbols()) return std::nullopt;
    const Rule special = go_runtime_rule(symbols_->find(address).value_or(Symbol()).name, is_return);
    if (special.kind == Rule::Kind::root) return FoundRule{special};
    if (special.kind != Rule::Kind::none) found = {special, RuleOrigin::go_table};
  }

  const bool is_signal_frame = found->rule.kind == Rule::Kind::complex && complex.signal_frame;
  if (!is_return || is_signal_frame) return found;
  const std::optional<Rule> checked = check_return(found->rule, pc, *code, complex);
  return checked ? std::optional(FoundRule{*checked, found->origin}) : std::nullopt;
}

std::optional<Symbol> UnwindTables::function_at(uint64_t address) {
  return symbols() ? symbols_->find(address) : std::nullopt;
}

bool UnwindTables::in_plt(uint64_t address) {
  if (!basics() || !basics_->elf) return false;
  return std::ranges::any_of(basics_->elf->sections(), [&](const ElfFile::Section& section) {
    return section.is_plt() && address - section.header.sh_addr < section.header.sh_size;
  });
}

}  // namespace candor
