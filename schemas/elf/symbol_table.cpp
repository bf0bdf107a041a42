#include "schemas/elf/symbol_table.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace candor {
namespace {

constexpr size_t kMaxNameBytes = 64 * kKiB;
constexpr size_t kMaxSymbolTableBytes = kGiB;
constexpr size_t kMaxDynamicBytes = 64 * kMiB;
constexpr uint32_t kNamelessRank = UINT32_MAX;
constexpr uint32_t kRankWithoutSize = 1 << 24;
constexpr int kMaxNesting = 16;
constexpr size_t kMaxFoldedNames = 64;
constexpr uint64_t kFrameDummyBytes = 16;

/// Among aliases, people know the public name: `malloc`, not `__libc_malloc`.
uint32_t rank_of(const GElf_Sym& symbol, std::string_view name) {
  const size_t underscores = name.starts_with("_Z") ? 0 : std::min<size_t>(name.find_first_not_of('_'), 7);
  const bool local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
  const bool sizeless = symbol.st_size == 0;
  // The lowest rank wins. Higher bits decide first, and the name's length last.
  return (sizeless ? kRankWithoutSize : 0) | underscores << 20 | local << 19 | name.size();
}

bool is_mangled(std::string_view name) {
  return name.starts_with("_Z") || name.starts_with("_R") || name.find("_MOD_") != name.npos;
}

/// C libraries give one function several names on purpose: weak ones, ones reserved for themselves, and an
/// ifunc with its resolver.
bool is_sign_of_aliases(const GElf_Sym& symbol, std::string_view name) {
  if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC) return true;
  const bool is_reserved =
      name.size() > 1 && name[0] == '_' && (name[1] == '_' || std::isupper(name[1] & 0xff));
  return !is_mangled(name) && (GELF_ST_BIND(symbol.st_info) == STB_WEAK || is_reserved);
}

/// GNU ld folds nothing, and the compiler keeps the addresses of global functions apart.
bool linker_can_fold(const ElfFile* file) {
  if (!file) return false;
  const ElfFile::Section* section = file->section(".comment");
  const std::string_view comment = section ? file->contents(*section) : "";
  return comment.find("LLD") != comment.npos || comment.find("mold") != comment.npos ||
         file->section(".note.gnu.gold-version");
}

/// What the spellings of one name share: `DGEMM`, `dgemm_` and `dgemm.localalias`.
std::string spelling_of(std::string_view name) {
  name = name.substr(0, name.find(".localalias"));
  std::string letters;
  for (const char letter : name)
    if (letter != '_') letters += static_cast<char>(std::tolower(letter & 0xff));
  return letters;
}

/// From `address` to the end of its section, if that holds code.
uint64_t code_bytes_from(const ElfFile& file, uint64_t address) {
  for (const ElfFile::Section& section : file.sections()) {
    const uint64_t inside = address - section.header.sh_addr;
    const bool is_code = (section.header.sh_flags & SHF_EXECINSTR) != 0 && !section.is_plt();
    if (is_code && inside < section.header.sh_size) return section.header.sh_size - inside;
  }
  return 0;
}

}  // namespace

void SymbolTable::add(uint64_t start, uint64_t size, std::string_view name, uint32_t rank) {
  if (size == 0 || size > UINT32_MAX || memory() > kMaxSymbolTableBytes) return;
  name = name.substr(0, kMaxNameBytes);
  entries_.push_back({.start = start,
                      .size = static_cast<uint32_t>(size),
                      .name_offset = static_cast<uint32_t>(names_.size()),
                      .name_length = static_cast<uint32_t>(name.size()),
                      .rank = name.empty() ? kNamelessRank : rank});
  names_ += name;
}

/// The first, with the names of all that are other functions with the same code.
SymbolTable::Entry SymbolTable::merge(std::span<const Entry> with_same_start) {
  Entry first = with_same_start.front();
  const auto has_other_name = [&](const Entry& entry) {
    return entry.name_length != 0 && name_of(entry) != name_of(first);
  };
  if (first.rank == 0 || std::ranges::none_of(with_same_start.subspan(1), has_other_name)) return first;
  std::set<std::string> spellings;
  std::string all;
  bool has_unfolded = false;  // Any further such name is an alias of that one.
  for (const Entry& entry : with_same_start) {
    if (entry.name_length == 0 || entry.rank >= kRankWithoutSize || entry.size != first.size) continue;
    if (entry.is_sign_of_aliases) return first;
    if (entry.is_never_folded && std::exchange(has_unfolded, true)) continue;
    const bool is_new =
        spellings.size() < kMaxFoldedNames && spellings.insert(spelling_of(name_of(entry))).second;
    if (is_new) all.append(name_of(entry)).push_back('\0');
  }
  if (spellings.size() < 2 || memory() > kMaxSymbolTableBytes) return first;
  first.name_offset = names_.size();
  first.name_length = all.size() - 1;
  names_ += all;
  return first;
}

void SymbolTable::finish() {
  std::ranges::sort(entries_, [&](const Entry& a, const Entry& b) {
    if (a.start != b.start || a.rank != b.rank) return std::tie(a.start, a.rank) < std::tie(b.start, b.rank);
    // Ranked aliases go by name, since linkers list them in different orders.
    return a.rank == 0 ? a.name_offset > b.name_offset : name_of(a) < name_of(b);
  });
  uint64_t named_until = 0;
  uint64_t covered_until = 0;  // Also by nameless entries
  std::vector<Entry> kept;
  kept.reserve(entries_.size());
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto first = next;
    while (next != entries_.end() && next->start == first->start) ++next;
    const Entry entry = merge({first, next});
    // A nameless entry adds nothing inside a symbol, and a symbol without a size is only a label in either.
    if (entry.name_length == 0 && entry.start < named_until) continue;
    if (entry.is_sizeless && entry.start < covered_until) continue;
    if (!kept.empty() && kept.back().is_sizeless) {
      // NASM writes the labels of `kernel` as `kernel.loop`.
      const bool is_label =
          entry.is_sizeless && name_of(entry).starts_with(std::string(name_of(kept.back())) + '.');
      if (is_label) continue;
      kept.back().size = std::min<uint64_t>(kept.back().size, entry.start - kept.back().start);
    }
    const uint64_t end = entry.is_sizeless ? entry.start : entry.start + entry.size;
    if (entry.name_length != 0) named_until = std::max(named_until, end);
    covered_until = std::max(covered_until, end);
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

void SymbolTable::add_symbol(const ElfFile& file, const GElf_Sym& symbol, std::string_view name,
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
    // An entry of the unwind table that starts here says best how far it reaches.
    const auto entry = std::ranges::lower_bound(functions, symbol.st_value, {}, &Symbol::start);
    if (entry != functions.end() && entry->start == symbol.st_value) size = entry->size;
  }
  // It ends the C runtime's start files, and must not reach over stripped code of the program.
  if (size == 0 && name == "frame_dummy") size = kFrameDummyBytes;
  const size_t count_before = entries_.size();
  add(symbol.st_value, size != 0 ? size : code_bytes_from(file, symbol.st_value), name,
      rank_of(symbol, name.substr(0, kMaxNameBytes)));
  if (entries_.size() == count_before) return;
  entries_.back().is_sign_of_aliases = is_sign_of_aliases(symbol, name);
  entries_.back().is_never_folded =
      !linker_can_fold_ && GELF_ST_BIND(symbol.st_info) == STB_GLOBAL && !is_mangled(name);
  entries_.back().is_sizeless = size == 0;
}

void SymbolTable::add_sections(const ElfFile& file, const std::vector<Symbol>& functions) {
  for (const ElfFile::Section& section : file.sections()) {
    if (section.header.sh_type != SHT_SYMTAB && section.header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; data && gelf_getsym(data, i, &symbol); ++i)
      if (const char* name = elf_strptr(file.handle(), section.header.sh_link, symbol.st_name))
        add_symbol(file, symbol, name, functions);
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
    if (symbol.st_name < names.size()) add_symbol(file, symbol, &names[symbol.st_name], functions);
  }
}

SymbolTable SymbolTable::of(const ElfFile* binary, const ElfFile* debug_file) {
  SymbolTable table;
  table.linker_can_fold_ = linker_can_fold(binary) || linker_can_fold(debug_file);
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
