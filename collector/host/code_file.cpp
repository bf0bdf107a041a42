#include "collector/host/code_file.h"

#include <dwarf.h>

#include <algorithm>

#include "collector/unwind/code_walk.h"

namespace candor {
namespace {

constexpr size_t kCodeLookahead = 12;
// Start-up code without a table, such as the dynamic loader's, lies within this of the entry point.
constexpr uint64_t kEntryCodeBytes = 64;

// Go's tables do not mark where its stacks begin.
constexpr std::string_view kGoRoots[] = {"runtime.goexit",     "runtime.mstart",    "runtime.mcall",
                                         "runtime.rt0_go",     "runtime.morestack", "runtime.clone",
                                         "runtime.systemstack"};

uint32_t next_serial() {
  static uint32_t serial = 0;
  return ++serial;
}

/// Not every C library describes its signal trampoline, but the kernel's frame is always the same.
Rule signal_rule(ComplexRule& complex) {
  complex = {.cfa = {{DW_OP_bregx, arch::kStackPointer, 0}}, .signal_frame = true};
  for (uint64_t offset = arch::kSignalRegistersOffset; const uint8_t number : arch::kSignalRegisters) {
    complex.registers[number] = {{DW_OP_bregx, arch::kStackPointer, offset}};
    offset += sizeof(uint64_t);
  }
  return {.kind = Rule::Kind::complex};
}

}  // namespace

CodeFile::CodeFile(Module module) : serial_(next_serial()), module_(std::move(module)), identified_(true) {}

CodeFile::CodeFile(std::string path, Fd file)
    : serial_(next_serial()),
      module_{ModuleKind::unreadable, std::move(path)},
      file_(std::make_shared<const Fd>(std::move(file))),
      version_(file_->version()),
      identified_(false) {}

const Module& CodeFile::module() {
  if (!std::exchange(identified_, true) && parsed()) {
    module_.kind = ModuleKind::elf;
    module_.build_id = parsed_->elf->build_id();
    if (module_.build_id.empty()) module_.content_hash = parsed_->elf->content_hash();
  }
  return module_;
}

CodeFile::Parsed* CodeFile::parsed() {
  used_ = true;
  if (!parsed_) {
    parsed_.emplace();
    if (file_ && file_->version() == version_) parsed_->elf = ElfFile::open(file_, ElfFile::Access::read);
    if (parsed_->elf) parsed_->eh_frame = FrameTable::from_eh_frame(*parsed_->elf);
  }
  return parsed_->elf ? &*parsed_ : nullptr;
}

uint64_t CodeFile::offset_to_address(uint64_t offset, uint64_t size) {
  const Parsed* tables = module().kind == ModuleKind::elf ? parsed() : nullptr;
  // Where no segment matches, the addresses are put where no symbol can claim them.
  constexpr uint64_t kNowhere = uint64_t{1} << 62;
  if (module_.kind != ModuleKind::elf) return 0;
  return tables ? tables->elf->offset_to_address(offset, size).value_or(kNowhere) : kNowhere;
}

Rule CodeFile::table_rule(Parsed& tables, uint64_t address, ComplexRule& complex) {
  const Rule rule = tables.eh_frame ? tables.eh_frame->rule_at(address, complex) : Rule();
  if (rule.kind != Rule::Kind::none) return rule;
  if (!tables.debug_frame) {
    tables.debug_frame = FrameTable::from_debug_frame(*tables.elf);
    if (!*tables.debug_frame)
      if (const auto debug =
              find_debug_file(tables.elf.get(), module_.path, module_.build_id, {}, ElfFile::Access::read))
        tables.debug_frame = FrameTable::from_debug_frame(*debug);
  }
  return *tables.debug_frame ? (*tables.debug_frame)->rule_at(address, complex) : Rule();
}

bool CodeFile::is_go_root(const Parsed& tables, uint64_t address) {
  if (!tables.elf->section(".go.buildinfo")) return false;
  const std::optional<Symbol> function = function_at(address);
  if (!function) return false;
  std::string_view name = function->name;
  if (name.ends_with(".abi0")) name.remove_suffix(5);
  return std::ranges::count(kGoRoots, name) > 0;
}

Rule CodeFile::rule_at(uint64_t address, bool is_return, ComplexRule& complex) {
  Parsed* tables = parsed();
  if (!tables) return {};
  const Rule root{.kind = Rule::Kind::root};
  const uint64_t pc = address + is_return;
  const std::string after = tables->elf->read_loaded(pc, kCodeLookahead);
  if (arch::is_signal_return(after)) return signal_rule(complex);
  if (is_go_root(*tables, address)) return root;

  Rule rule = table_rule(*tables, address, complex);
  const uint64_t entry = tables->elf->header().e_entry;
  if (rule.kind == Rule::Kind::none && entry != 0 && address - entry < kEntryCodeBytes) return root;
  const bool read_code = rule.kind == Rule::Kind::none && is_musl(*tables->elf);
  if (read_code) rule = rule_from_code(*tables->elf, pc, is_return);
  if (!is_return || (rule.kind == Rule::Kind::complex && complex.signal_frame)) return rule;

  // A call can be the first instruction of its segment.
  std::string before;
  for (size_t size = arch::kLongestCall; before.empty() && size > 0; --size)
    before = tables->elf->read_loaded(pc - size, size);
  before.insert(0, arch::kLongestCall - before.size(), '\0');
  if (arch::ends_in_call(before)) {
    rule.call_distance = arch::call_distance(before).value_or(Rule::kIndirect);
    // musl calls `main` and each thread's function through a pointer, and never returns after that.
    return read_code && rule.kind == Rule::Kind::none && rule.call_distance == Rule::kIndirect ? root : rule;
  }
  // Whoever makes a fiber plants the start of a function as its first return address.
  if (arch::is_fiber_root(after) || table_rule(*tables, pc, complex).kind == Rule::Kind::root) return root;
  return {.kind = Rule::Kind::misplaced};
}

std::optional<Symbol> CodeFile::function_at(uint64_t address) {
  Parsed* tables = parsed();
  if (!tables) return std::nullopt;
  if (!tables->symbols) tables->symbols = SymbolTable::of(tables->elf.get(), nullptr);
  return tables->symbols->find(address);
}

bool CodeFile::in_plt(uint64_t address) {
  const Parsed* tables = parsed();
  return tables && std::ranges::any_of(tables->elf->sections(), [&](const ElfFile::Section& section) {
           return section.is_plt() && address - section.header.sh_addr < section.header.sh_size;
         });
}

size_t CodeFile::memory() const {
  if (!parsed_) return 0;
  return 16 * kKiB + (parsed_->eh_frame ? parsed_->eh_frame->memory() : 0) +
         (parsed_->debug_frame && *parsed_->debug_frame ? (*parsed_->debug_frame)->memory() : 0) +
         (parsed_->symbols ? 2 * parsed_->symbols->memory() : 0);
}

void CodeFile::unload_if_idle() {
  if (!std::exchange(used_, false)) parsed_.reset();
}

}  // namespace candor
