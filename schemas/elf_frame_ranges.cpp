// Lists the functions that unwind tables know. libdw splits a table into entries, but does not decode
// their address ranges.
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "schemas/elf_symbols.h"

namespace candor {
namespace {

constexpr size_t kMaxTableBytes = 256 * kMiB;

/// Reads encoded pointers from a table that is loaded at `address`.
struct Cursor {
  const uint8_t* at;
  const uint8_t* end;
  const uint8_t* table;
  uint64_t address;
  size_t word_bytes;

  std::optional<uint64_t> pointer(uint8_t encoding) {
    const uint64_t here = address + (at - table);
    const unsigned width = encoding & 7;
    if (width == DW_EH_PE_uleb128 || width > DW_EH_PE_udata8) return std::nullopt;
    const size_t bytes = width == DW_EH_PE_absptr ? word_bytes : size_t{1} << (width - 1);
    if (end - at < static_cast<ptrdiff_t>(bytes)) return std::nullopt;
    uint64_t value = 0;
    std::memcpy(&value, at, bytes);
    at += bytes;
    const size_t unused = 64 - 8 * bytes;
    if (encoding & DW_EH_PE_signed) value = static_cast<int64_t>(value << unused) >> unused;
    return (encoding & 0x70) == DW_EH_PE_pcrel ? value + here : value;
  }
};

uint8_t address_encoding(const Dwarf_CIE& cie, size_t word_bytes) {
  const uint8_t* data = cie.augmentation_data;
  if (cie.augmentation[0] != 'z' || !data) return DW_EH_PE_absptr;
  Cursor in{data, data + cie.augmentation_data_size, data, 0, word_bytes};
  for (const char* letter = cie.augmentation + 1; *letter && in.at < in.end; ++letter) {
    if (*letter == 'R') return *in.at;
    if (*letter == 'L') ++in.at;
    if (*letter == 'P') in.pointer(*in.at++);
  }
  return DW_EH_PE_absptr;
}

void add_ranges(const ElfFile& file, std::string_view table, uint64_t address, bool is_eh_frame,
                std::vector<Symbol>& ranges) {
  const size_t word_bytes = file.header().e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  const auto* bytes = reinterpret_cast<const uint8_t*>(table.data());
  Elf_Data data{.d_buf = const_cast<uint8_t*>(bytes), .d_type = ELF_T_BYTE, .d_size = table.size()};
  std::unordered_map<Dwarf_Off, uint8_t> encodings;
  for (Dwarf_Off offset = 0, next = 0;; offset = next) {
    Dwarf_CFI_Entry entry{};
    const int status = dwarf_next_cfi(file.header().e_ident, &data, is_eh_frame, offset, &next, &entry);
    if (status > 0 || next <= offset) return;
    if (status < 0) continue;
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[offset] = address_encoding(entry.cie, word_bytes);
    } else if (const auto known = encodings.find(entry.fde.CIE_pointer); known != encodings.end()) {
      Cursor in{entry.fde.start, entry.fde.end, bytes, address, word_bytes};
      const auto start = in.pointer(known->second);
      const auto size = in.pointer(known->second & 0x0f);
      if (start && size && *start != 0) ranges.push_back({*start, *size, ""});
    }
  }
}

/// Where `.eh_frame_hdr` says that `.eh_frame` is.
std::optional<uint64_t> eh_frame_address(const ElfFile& file) {
  const GElf_Phdr* segment = file.segment(PT_GNU_EH_FRAME);
  const std::string header = segment ? file.read_loaded(segment->p_vaddr, 12) : "";
  if (header.size() < 8) return std::nullopt;
  const auto* bytes = reinterpret_cast<const uint8_t*>(header.data());
  return Cursor{bytes + 4, bytes + header.size(), bytes, segment->p_vaddr, 8}.pointer(bytes[1]);
}

}  // namespace

std::vector<Symbol> frame_ranges(const ElfFile& file) {
  std::vector<Symbol> ranges;
  if (const ElfFile::Section* section = file.section(".eh_frame"))
    add_ranges(file, ElfFile::contents(*section), section->header.sh_addr, true, ranges);
  else if (const auto address = eh_frame_address(file))
    add_ranges(file, file.read_loaded(*address, kMaxTableBytes), *address, true, ranges);
  if (const ElfFile::Section* section = file.section(".debug_frame"))
    add_ranges(file, ElfFile::contents(*section), 0, false, ranges);
  std::ranges::sort(ranges, {}, &Symbol::start);
  return ranges;
}

}  // namespace candor
