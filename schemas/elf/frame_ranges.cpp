// Lists the functions that unwind tables know. libdw splits a table into entries, but neither decodes
// their address ranges nor limits what their rules may cost.
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>

#include "schemas/elf/symbol_table.h"

namespace candor {
namespace {

constexpr size_t kMaxTableBytes = 256 * kMiB;
constexpr uint64_t kMaxRegister = 1023;
constexpr int kMaxRememberedStates = 256;

/// Reads encoded values from a table that is loaded at `address`.
struct Cursor {
  const uint8_t* at;
  const uint8_t* end;
  const uint8_t* table;
  uint64_t address;
  size_t word_bytes;

  void skip(uint64_t bytes) { at += std::min<uint64_t>(bytes, end - at); }

  uint64_t number() {
    uint64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
      value |= uint64_t{*at & 0x7fU} << shift;
      if (*at++ < 0x80) break;
    }
    return value;
  }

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
    const bool is_relative = (encoding & 0x70) == DW_EH_PE_pcrel;
    return is_relative ? value + here : value;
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

/// A call-frame instruction's operands: `r` a register that gets a rule, `n` a number, `b` a block with its
/// length, `p` a pointer, and a digit for that many bytes.
constexpr auto kOperands = [] {
  std::array<std::string_view, DW_CFA_advance_loc> all{};
  const auto set = [&](std::string_view operands, std::initializer_list<int> codes) {
    for (const int code : codes) all.at(code) = operands;
  };
  set("p", {DW_CFA_set_loc});
  set("1", {DW_CFA_advance_loc1});
  set("2", {DW_CFA_advance_loc2});
  set("4", {DW_CFA_advance_loc4});
  set("8", {DW_CFA_MIPS_advance_loc8});
  set("n", {DW_CFA_def_cfa_register, DW_CFA_def_cfa_offset, DW_CFA_def_cfa_offset_sf, DW_CFA_GNU_args_size});
  set("nn", {DW_CFA_def_cfa, DW_CFA_def_cfa_sf});
  set("b", {DW_CFA_def_cfa_expression});
  set("r", {DW_CFA_restore_extended, DW_CFA_undefined, DW_CFA_same_value});
  set("rn", {DW_CFA_offset_extended, DW_CFA_offset_extended_sf, DW_CFA_register, DW_CFA_val_offset,
             DW_CFA_val_offset_sf, DW_CFA_GNU_negative_offset_extended});
  set("rb", {DW_CFA_expression, DW_CFA_val_expression});
  return all;
}();

bool rules_are_bounded(Cursor in, uint8_t encoding) {
  for (int states = 0; in.at < in.end;) {
    const uint8_t code = *in.at++;
    if ((code & 0xc0) == DW_CFA_offset) in.number();
    if (code >= kOperands.size()) continue;
    if (code == DW_CFA_remember_state) ++states;
    if (code == DW_CFA_restore_state) --states;
    if (states > kMaxRememberedStates) return false;
    for (const char operand : kOperands[code]) {
      if (operand == 'r' && in.number() > kMaxRegister) return false;
      if (operand == 'p' && !in.pointer(encoding)) return false;
      if (operand == 'n') in.number();
      if (operand == 'b') in.skip(in.number());
      if (operand <= '8') in.skip(operand - '0');
    }
  }
  return true;
}

/// What a group of entries shares.
struct Common {
  Dwarf_CIE entry;
  uint8_t encoding;
  bool bounded;
};

/// Calls `visit` with each function's range, what it shares, and a cursor at its own rules.
void visit_table(const ElfFile& file, std::string_view table, uint64_t address, bool is_eh_frame,
                 const auto& visit) {
  const size_t word_bytes = file.header().e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  const auto* bytes = reinterpret_cast<const uint8_t*>(table.data());
  Elf_Data data{.d_buf = const_cast<uint8_t*>(bytes), .d_type = ELF_T_BYTE, .d_size = table.size()};
  std::unordered_map<Dwarf_Off, Common> commons;
  for (Dwarf_Off offset = 0, next = 0;; offset = next) {
    Dwarf_CFI_Entry entry{};
    const int status = dwarf_next_cfi(file.header().e_ident, &data, is_eh_frame, offset, &next, &entry);
    if (status > 0 || next <= offset) return;
    if (status < 0) continue;
    if (dwarf_cfi_cie_p(&entry)) {
      const uint8_t encoding = address_encoding(entry.cie, word_bytes);
      const Cursor rules{entry.cie.initial_instructions, entry.cie.initial_instructions_end, bytes, address,
                         word_bytes};
      commons[offset] = {entry.cie, encoding, rules_are_bounded(rules, encoding)};
    } else if (const auto known = commons.find(entry.fde.CIE_pointer); known != commons.end()) {
      const Common& common = known->second;
      Cursor in{entry.fde.start, entry.fde.end, bytes, address, word_bytes};
      const auto start = in.pointer(common.encoding);
      const auto size = in.pointer(common.encoding & 0x0f);
      in.skip(common.entry.augmentation[0] == 'z' ? in.number() : common.entry.fde_augmentation_data_size);
      if (start && size) visit(Symbol{*start, *size, ""}, common, in);
    }
  }
}

/// Where `.eh_frame_hdr` says that `.eh_frame` is.
std::optional<uint64_t> eh_frame_address(const ElfFile& file) {
  const GElf_Phdr* segment = file.segment(PT_GNU_EH_FRAME);
  if (!segment) return std::nullopt;
  const std::string header = file.read_loaded(segment->p_vaddr, 12);
  if (header.size() < 8) return std::nullopt;
  const auto* bytes = reinterpret_cast<const uint8_t*>(header.data());
  return Cursor{bytes + 4, bytes + header.size(), bytes, segment->p_vaddr, 8}.pointer(bytes[1]);
}

void visit_eh_frame(const ElfFile& file, const auto& visit) {
  if (const ElfFile::Section* section = file.section(".eh_frame"))
    visit_table(file, file.contents(*section), section->header.sh_addr, true, visit);
  else if (const auto address = eh_frame_address(file))
    visit_table(file, file.read_loaded(*address, kMaxTableBytes), *address, true, visit);
}

void visit_debug_frame(const ElfFile& file, const auto& visit) {
  if (const ElfFile::Section* section = file.section(".debug_frame"))
    visit_table(file, file.contents(*section), 0, false, visit);
}

}  // namespace

std::vector<Symbol> frame_ranges(const ElfFile& file) {
  std::vector<Symbol> ranges;
  const auto add = [&](const Symbol& range, const Common&, const Cursor&) {
    if (range.start != 0) ranges.push_back(range);
  };
  visit_eh_frame(file, add);
  visit_debug_frame(file, add);
  std::ranges::sort(ranges, {}, &Symbol::start);
  return ranges;
}

AddressRange unbounded_rules(const ElfFile& file, bool is_eh_frame) {
  AddressRange all{UINT64_MAX, 0};
  const auto add = [&](const Symbol& range, const Common& common, const Cursor& rules) {
    if (!common.bounded || !rules_are_bounded(rules, common.encoding))
      all = {std::min(all.start, range.start), std::max(all.end, range.start + range.size)};
  };
  if (is_eh_frame)
    visit_eh_frame(file, add);
  else
    visit_debug_frame(file, add);
  return all;
}

}  // namespace candor
