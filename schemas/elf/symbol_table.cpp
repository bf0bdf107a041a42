#include "schemas/elf/symbol_table.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

namespace candor {
namespace {

constexpr size_t kMaxNameBytes = 64 * kKiB;
constexpr size_t kMaxSymbolTableBytes = kGiB;
constexpr size_t kMaxDynamicBytes = 64 * kMiB;
constexpr uint32_t kNamelessRank = UINT32_MAX;
constexpr int kMaxNesting = 16;

/// Among aliases, people know the public name: `malloc`, not `__libc_malloc`.
uint32_t rank_of(const GElf_Sym& symbol, std::string_view name) {
  const size_t underscores = name.starts_with("_Z") ? 0 : std::min<size_t>(name.find_first_not_of('_'), 7);
  const bool local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
  const bool sizeless = symbol.st_size == 0;
  // The lowest rank wins. Higher bits decide first, and the name's length last.
  return sizeless << 24 | underscores << 20 | local << 19 | name.size();
}

}  // namespace

void SymbolTable::add(uint64_t start, uint64_t size, std::string_view name, uint32_t rank) {
  if (size == 0 || size > UINT32_MAX || memory() > kMaxSymbolTableBytes) return;
  name = name.substr(0, kMaxNameBytes);
  entries_.push_back({start, static_cast<uint32_t>(size), static_cast<uint32_t>(names_.size()),
                      static_cast<uint32_t>(name.size()), name.empty() ? kNamelessRank : rank});
  names_ += name;
}

void SymbolTable::finish() {
  const auto name = [&](const Entry& entry) {
    return std::string_view(names_).substr(entry.name_offset, entry.name_length);
  };
  std::ranges::sort(entries_, [&](const Entry& a, const Entry& b) {
    if (a.start != b.start || a.rank != b.rank) return std::tie(a.start, a.rank) < std::tie(b.start, b.rank);
    // Ranked aliases go by name, since linkers list them in different orders.
    return a.rank == 0 ? a.name_offset > b.name_offset : name(a) < name(b);
  });
  // A nameless entry adds nothing where a symbol covers its start.
  uint64_t named_until = 0;
  std::vector<Entry> kept;
  for (const Entry& entry : entries_) {
    if (!kept.empty() && kept.back().start == entry.start) continue;
    if (entry.name_length == 0 && entry.start < named_until) continue;
    if (entry.name_length != 0) named_until = std::max(named_until, entry.start + entry.size);
    kept.push_back(entry);
  }
  entries_ = std::move(kept);
}

std::optional<Symbol> SymbolTable::find(uint64_t address) const {
  auto at = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  // A symbol can lie inside another, which then goes on after it.
  for (int step = 0; step < kMaxNesting && at != entries_.begin(); ++step) {
    --at;
    if (address - at->start < at->size)
      return Symbol{at->start, at->size, names_.substr(at->name_offset, at->name_length)};
  }
  return std::nullopt;
}

void SymbolTable::add_symbol(const GElf_Sym& symbol, std::string_view name,
                             const std::vector<Symbol>& functions) {
  const int type = GELF_ST_TYPE(symbol.st_info);
  if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) return;
  // `$x` marks code on arm64, and mold adds names such as `puts$plt`.
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || name.empty() || name.starts_with('$') ||
      name.ends_with("$plt") || name.ends_with("$pltgot"))
    return;
  name = name.substr(0, name.find('@'));
  uint64_t size = symbol.st_size;
  if (size == 0) {
    // Assembly without `.size`: only an unwind table entry that starts here says how far it reaches.
    const auto entry = std::ranges::lower_bound(functions, symbol.st_value, {}, &Symbol::start);
    if (entry != functions.end() && entry->start == symbol.st_value) size = entry->size;
  }
  add(symbol.st_value, size, name, rank_of(symbol, name.substr(0, kMaxNameBytes)));
}

void SymbolTable::add_sections(const ElfFile& file, const std::vector<Symbol>& functions) {
  for (const ElfFile::Section& section : file.sections()) {
    if (section.header.sh_type != SHT_SYMTAB && section.header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; data && gelf_getsym(data, i, &symbol); ++i)
      if (const char* name = elf_strptr(file.handle(), section.header.sh_link, symbol.st_name))
        add_symbol(symbol, name, functions);
  }
}

/// For a file without section headers, such as one copied out of a process's memory.
void SymbolTable::add_dynamic_segment(const ElfFile& file, const std::vector<Symbol>& functions) {
  const GElf_Phdr* segment = file.segment(PT_DYNAMIC);
  if (!segment || file.header().e_ident[EI_CLASS] != ELFCLASS64) return;
  const std::string dynamic = file.read_loaded(segment->p_vaddr, std::min(segment->p_filesz, 64 * kKiB));
  std::map<int64_t, uint64_t> tags;
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= dynamic.size(); at += sizeof(Elf64_Dyn)) {
    Elf64_Dyn entry{};
    std::memcpy(&entry, &dynamic[at], sizeof entry);
    tags.emplace(entry.d_tag, entry.d_un.d_val);
  }
  // Nothing states the table's size, but it ends where the next table starts.
  const uint64_t table = tags[DT_SYMTAB];
  uint64_t size = UINT64_MAX;
  for (const int64_t tag :
       {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERDEF, DT_VERNEED, DT_RELA, DT_JMPREL})
    if (tags[tag] > table) size = std::min(size, tags[tag] - table);
  if (table == 0 || size > kMaxDynamicBytes) return;
  const std::string symbols = file.read_loaded(table, size);
  const std::string names = file.read_loaded(tags[DT_STRTAB], std::min(tags[DT_STRSZ], kMaxDynamicBytes));
  for (size_t at = 0; at + sizeof(Elf64_Sym) <= symbols.size(); at += sizeof(Elf64_Sym)) {
    Elf64_Sym symbol{};
    std::memcpy(&symbol, &symbols[at], sizeof symbol);
    if (symbol.st_name < names.size()) add_symbol(symbol, &names[symbol.st_name], functions);
  }
}

SymbolTable SymbolTable::of(const ElfFile* binary, const ElfFile* debug_file) {
  SymbolTable table;
  const std::vector<Symbol> functions = binary ? frame_ranges(*binary) : std::vector<Symbol>();
  if (debug_file) table.add_sections(*debug_file, functions);
  if (binary) {
    table.add_sections(*binary, functions);
    if (binary->sections().empty()) table.add_dynamic_segment(*binary, functions);
    if (const auto mini = open_mini_debug_info(*binary)) table.add_sections(*mini, functions);
    for (const Symbol& stub : plt_stubs(*binary)) table.add(stub.start, stub.size, stub.name);
  }
  for (const Symbol& function : functions) table.add(function.start, function.size, "");
  table.finish();
  return table;
}

}  // namespace candor
