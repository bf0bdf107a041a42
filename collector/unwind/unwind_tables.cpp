#include "collector/unwind/unwind_tables.h"

#include <dwarf.h>
#include <sys/uio.h>

#include <algorithm>

#include "collector/unwind/code_walk.h"

namespace candor {
namespace {

constexpr uint64_t kCodeLookahead = 12;
constexpr size_t kHeaderMemory = 16 * kKiB;
// Start-up code without a table, such as the dynamic loader's, lies within this of the entry point.
constexpr uint64_t kEntryCodeBytes = 64;
constexpr Rule kRoot{.kind = Rule::Kind::root};

// Go's tables do not mark where its stacks begin.
constexpr std::string_view kGoRoots[] = {"runtime.goexit",     "runtime.mstart",    "runtime.mcall",
                                         "runtime.rt0_go",     "runtime.morestack", "runtime.clone",
                                         "runtime.systemstack"};

bool is_go_root(const std::optional<Symbol>& function) {
  if (!function) return false;
  constexpr std::string_view kAssemblySuffix = ".abi0";
  std::string_view name = function->name;
  if (name.ends_with(kAssemblySuffix)) name.remove_suffix(kAssemblySuffix.size());
  return std::ranges::count(kGoRoots, name) > 0;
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

/// Nothing unless the kernel can give all the bytes without waiting. Code that has just run is in its cache.
std::optional<std::string> read_cached(const Fd& file, uint64_t offset, size_t size) {
  std::string bytes(size, '\0');
  const iovec buffer{bytes.data(), size};
  const ssize_t arrived = preadv2(file.get(), &buffer, 1, static_cast<off_t>(offset), RWF_NOWAIT);
  return arrived == static_cast<ssize_t>(size) ? std::optional(bytes) : std::nullopt;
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
    return parts;
  });
  if (basics_) memory_ += kHeaderMemory + (basics_->eh_frame ? basics_->eh_frame->memory() : 0);
  return basics_;
}

const SymbolTable* UnwindTables::symbols() {
  if (symbols_) return symbols_;
  symbols_ = files_.load(loading_symbols_,
                         [file = file_] { return SymbolTable::of(file.read_headers().get(), nullptr); });
  if (symbols_) memory_ += symbols_->memory();
  return symbols_;
}

std::optional<Rule> UnwindTables::table_rule(uint64_t address, ComplexRule& complex) {
  const Rule rule = basics_->eh_frame ? basics_->eh_frame->rule_at(address, complex) : Rule();
  if (rule.kind != Rule::Kind::none) return rule;
  if (!debug_frame_) {
    debug_frame_ = files_.load(loading_debug_frame_, [file = file_, module = module_, search = search_] {
      return read_debug_frame(file, module, search);
    });
    if (!debug_frame_) return std::nullopt;
    if (*debug_frame_) memory_ += (*debug_frame_)->memory();
  }
  return *debug_frame_ ? (*debug_frame_)->rule_at(address, complex) : Rule();
}

std::optional<UnwindTables::Code> UnwindTables::code_around(uint64_t pc, bool is_return) {
  Code code{.before = std::string(arch::kLongestCall, '\0')};
  const std::vector<GElf_Phdr>& segments = basics_->elf->segments();
  const auto segment = std::ranges::find_if(segments, [&](const GElf_Phdr& candidate) {
    return candidate.p_type == PT_LOAD && pc - is_return - candidate.p_vaddr < candidate.p_filesz;
  });
  if (segment == segments.end()) return code;

  const uint64_t inside = pc - segment->p_vaddr;
  const uint64_t size_before = std::min<uint64_t>(inside, arch::kLongestCall);
  const uint64_t size = size_before + std::min(segment->p_filesz - inside, kCodeLookahead);
  const uint64_t offset = segment->p_offset + inside - size_before;
  std::optional<std::string> bytes = read_cached(*file_.descriptor, offset, size);
  if (!bytes) {
    // This job is not kept for later, so it is not worth starting while the thread is behind.
    FileJob<std::string> reading;
    if (!files_.is_behind())
      reading = files_.start([file = file_.descriptor, offset, size] { return file->read_at(offset, size); });
    if (!files_.await(reading)) return std::nullopt;
    bytes = reading.get();
    bytes->resize(size);
  }
  code.before.replace(arch::kLongestCall - size_before, size_before, *bytes, 0, size_before);
  code.after = bytes->substr(size_before);
  return code;
}

std::optional<Rule> UnwindTables::rule_without_table(uint64_t address, bool is_return) {
  const uint64_t entry = basics_->elf->header().e_entry;
  if (entry != 0 && address - entry < kEntryCodeBytes) return kRoot;
  if (!basics_->is_musl) return Rule();
  FileJob<Rule> walking;
  if (!files_.is_behind())
    walking = files_.start([elf = basics_->elf, address, is_return] {
      return rule_from_code(*elf, address + is_return, is_return);
    });
  const Rule* rule = files_.await(walking);
  return rule ? std::optional(*rule) : std::nullopt;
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
  const std::optional<Rule> planted = table_rule(pc, complex);
  if (!planted) return std::nullopt;
  return planted->kind == Rule::Kind::root ? kRoot : Rule{.kind = Rule::Kind::misplaced};
}

std::optional<Rule> UnwindTables::rule_at(uint64_t address, bool is_return, ComplexRule& complex) {
  if (!basics()) return std::nullopt;
  if (!basics_->elf) return Rule();
  const uint64_t pc = address + is_return;
  const std::optional<Code> code = code_around(pc, is_return);
  if (!code) return std::nullopt;
  if (arch::is_signal_return(code->after)) return signal_rule(complex);
  if (basics_->is_go) {
    if (!symbols()) return std::nullopt;
    if (is_go_root(symbols_->find(address))) return kRoot;
  }

  std::optional<Rule> rule = table_rule(address, complex);
  if (rule && rule->kind == Rule::Kind::none) {
    rule = rule_without_table(address, is_return);
    if (rule && rule->kind == Rule::Kind::root) return rule;
  }
  if (!rule) return std::nullopt;
  const bool is_signal_frame = rule->kind == Rule::Kind::complex && complex.signal_frame;
  return is_return && !is_signal_frame ? check_return(*rule, pc, *code, complex) : rule;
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
