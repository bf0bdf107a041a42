// Names PLT stubs. Linkers lay them out differently, but each stub jumps through a GOT slot, and the
// slot's relocation names the callee. A result may come from another architecture, so both are decoded.
#include <cstring>
#include <unordered_map>

#include "schemas/elf/symbol_table.h"

namespace candor {
namespace {

uint32_t word_at(std::string_view code, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &code[offset], sizeof word);
  return word;
}

/// The slot of `jmp *slot(%rip)`.
uint64_t x86_slot(std::string_view stub, uint64_t address) {
  const size_t at = stub.find("\xff\x25");
  if (at == std::string_view::npos || at + 6 > stub.size()) return 0;
  return address + at + 6 + static_cast<int32_t>(word_at(stub, at + 2));
}

/// The slot of `adrp x16, page; ldr x17, [x16, offset]`.
uint64_t arm64_slot(std::string_view stub, uint64_t address) {
  for (size_t at = 0; at + 8 <= stub.size(); at += 4) {
    const uint32_t adrp = word_at(stub, at);
    const uint32_t load = word_at(stub, at + 4);
    const bool is_adrp_x16 = (adrp & 0x9f00001f) == 0x90000010;
    const bool is_ldr_x17 = (load & 0xffc003ff) == 0xf9400211;
    if (!is_adrp_x16 || !is_ldr_x17) continue;
    // The distance in pages is a signed number of 21 bits, in two fields.
    const uint32_t high_bits = (adrp >> 5) & 0x7ffff;
    const uint32_t low_bits = (adrp >> 29) & 3;
    const uint32_t page_bits = (high_bits << 2) | low_bits;
    const int64_t pages = static_cast<int32_t>(page_bits << 11) >> 11;
    const uint64_t own_page = (address + at) & ~uint64_t{0xfff};
    const uint64_t words_into_page = (load >> 10) & 0xfff;
    return own_page + pages * 4096 + words_into_page * 8;
  }
  return 0;
}

}  // namespace

std::unordered_map<uint64_t, std::string_view> callees_by_slot(const ElfFile& file) {
  std::unordered_map<uint64_t, std::string_view> callees;
  for (const ElfFile::Section& section : file.sections()) {
    if (section.header.sh_type != SHT_RELA) continue;
    Elf_Scn* table = elf_getscn(file.handle(), section.header.sh_link);
    GElf_Shdr table_header{};
    if (!table || !gelf_getshdr(table, &table_header) || table_header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* symbols = elf_getdata(table, nullptr);
    Elf_Data* relocations = elf_getdata(section.handle, nullptr);
    GElf_Rela relocation{};
    for (int i = 0; symbols && relocations && gelf_getrela(relocations, i, &relocation); ++i) {
      GElf_Sym symbol{};
      const auto index = static_cast<int>(GELF_R_SYM(relocation.r_info));
      if (index <= 0 || !gelf_getsym(symbols, index, &symbol)) continue;
      if (const char* name = elf_strptr(file.handle(), table_header.sh_link, symbol.st_name))
        callees[relocation.r_offset] = name;
    }
  }
  return callees;
}

std::vector<Symbol> plt_stubs(const ElfFile& file) {
  std::vector<Symbol> stubs;
  const auto callees = callees_by_slot(file);
  const bool arm64 = file.header().e_machine == EM_AARCH64;
  for (const ElfFile::Section& section : file.sections()) {
    if (!section.is_plt()) continue;
    const std::string_view code = file.contents(section);
    const size_t stride =
        section.header.sh_entsize == 8 || section.header.sh_entsize == 24 ? section.header.sh_entsize : 16;
    for (size_t offset = 0; offset < code.size(); offset += stride) {
      const uint64_t address = section.header.sh_addr + offset;
      const std::string_view stub = code.substr(offset, stride);
      const uint64_t slot = arm64 ? arm64_slot(stub, address) : x86_slot(stub, address);
      const auto callee = callees.find(slot);
      const std::string name = callee == callees.end() ? "[plt]" : std::string(callee->second) + "@plt";
      stubs.push_back({address, stride, name});
    }
  }
  return stubs;
}

}  // namespace candor
