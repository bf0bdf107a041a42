#include "viewer-core/symbols/split_units.h"

#include <dwarf.h>
#include <fmt/format.h>

#include <cstring>

#include "schemas/base/fields.h"

namespace candor {
namespace {

/// The section that a column of a package's index stands for; null for those that are not needed.
const char* section_of_column(uint32_t column, uint16_t version) {
  if (column == DW_SECT_INFO) return ".debug_info.dwo";
  if (column == DW_SECT_ABBREV) return ".debug_abbrev.dwo";
  if (column == DW_SECT_STR_OFFSETS) return ".debug_str_offsets.dwo";
  if (column == DW_SECT_RNGLISTS && version == 5) return ".debug_rnglists.dwo";
  return nullptr;
}

template <class T>
T element(std::string_view array, uint64_t index) {
  Fields fields(array);
  fields.take_array(index, sizeof(T));
  return fields.take<T>();
}

/// `.debug_cu_index`: a hash table from a unit's id to its row, and tables of offsets and sizes by row.
struct PackageIndex {
  explicit PackageIndex(std::string_view bytes) {
    Fields fields(bytes);
    version = fields.take<uint16_t>();
    fields.take<uint16_t>();
    columns = fields.take<uint32_t>();
    rows = fields.take<uint32_t>();
    slots = fields.take<uint32_t>();
    ids = fields.take_array(slots, sizeof(uint64_t));
    rows_by_slot = fields.take_array(slots, sizeof(uint32_t));
    column_kinds = fields.take_array(columns, sizeof(uint32_t));
    offsets = fields.take_array(uint64_t{rows} * columns, sizeof(uint32_t));
    sizes = fields.take_array(uint64_t{rows} * columns, sizeof(uint32_t));
    is_valid = !fields.overrun() && (version == 2 || version == 5);
  }

  /// From 1; zero if the unit is not in the package.
  uint32_t row_of(uint64_t id) const {
    const uint64_t stride = (id >> 32) | 1;
    for (uint64_t probe = 0; probe < slots; ++probe) {
      const uint64_t slot = (id + probe * stride) & (slots - 1);
      const auto row = element<uint32_t>(rows_by_slot, slot);
      if (row == 0 || element<uint64_t>(ids, slot) == id) return row;
    }
    return 0;
  }

  uint16_t version;
  uint32_t columns, rows, slots;
  std::string_view ids, rows_by_slot, column_kinds, offsets, sizes;
  bool is_valid;
};

/// An ELF file whose sections have these names, and one byte each.
std::string headers_for(const std::map<std::string, std::string_view>& sections) {
  std::vector<Elf64_Shdr> table(2);  // The null section, and the one with the names
  std::string names(1, '\0');
  for (const auto& [name, contents] : sections) {
    table.push_back({.sh_name = static_cast<uint32_t>(names.size()), .sh_type = SHT_PROGBITS, .sh_size = 1});
    names.append(name).push_back('\0');
  }
  const size_t table_bytes = table.size() * sizeof(Elf64_Shdr);
  table[1] = {.sh_type = SHT_STRTAB, .sh_offset = sizeof(Elf64_Ehdr) + table_bytes, .sh_size = names.size()};
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_version = EV_CURRENT,
      .e_shoff = sizeof(Elf64_Ehdr),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(table.size()),
      .e_shstrndx = 1};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  return bytes.append(reinterpret_cast<const char*>(table.data()), table_bytes).append(names);
}

/// The part of the binary's section that starts where the skeleton's attribute says.
std::string_view skeleton_part(const ElfFile& file, std::string_view name, Dwarf_Die& skeleton,
                               std::initializer_list<unsigned> base_attributes) {
  const ElfFile::Section* section = file.section(name);
  const std::string_view contents = section ? file.contents(*section) : "";
  Dwarf_Word base = 0;
  Dwarf_Attribute attribute;
  for (const unsigned base_attribute : base_attributes)
    dwarf_formudata(dwarf_attr(&skeleton, base_attribute, &attribute), &base);
  return contents.substr(std::min<size_t>(base, contents.size()));
}

}  // namespace

std::unique_ptr<ElfFile> SplitUnits::open_file(const std::string& path) {
  Fd fd = Fd::open_regular(path);
  if (!fd) return nullptr;
  auto file = ElfFile::open(std::move(fd), ElfFile::Access::map);
  if (file && file->section(".debug_info.dwo")) return file;
  problems_.note_unreadable(base_name(path) + " is damaged or cut short");
  return nullptr;
}

std::vector<std::unique_ptr<ElfFile>> SplitUnits::open_packages() {
  const std::string name = base_name(files_.recorded_path) + ".dwp";
  std::vector<std::string> paths{search_.sysroot + files_.recorded_path + ".dwp",
                                 files_.debug_folder + "/" + name};
  for (const std::string& folder : search_.folders) paths.push_back(folder + "/" + name);
  std::vector<std::unique_ptr<ElfFile>> packages;
  for (const std::string& path : paths)
    if (auto package = open_file(path)) packages.push_back(std::move(package));
  return packages;
}

SplitUnits::Sections SplitUnits::all_sections(const ElfFile& file) {
  Sections sections;
  for (const char* name : {".debug_info.dwo", ".debug_abbrev.dwo", ".debug_str.dwo", ".debug_str_offsets.dwo",
                           ".debug_rnglists.dwo"}) {
    const ElfFile::Section* section = file.section(name);
    if (!section) continue;
    if (const std::string error = file.decompress(*section); !error.empty())
      problems_.note_unreadable(fmt::format("cannot decompress {}: {}", name, error));
    sections[name] = file.contents(*section);
  }
  return sections;
}

SplitUnits::Sections SplitUnits::sections_in_package(const ElfFile& package, uint64_t unit_id) {
  const ElfFile::Section* index_section = package.section(".debug_cu_index");
  const PackageIndex index(index_section ? package.contents(*index_section) : "");
  if (!index.is_valid) problems_.note_unreadable("the index of its .dwp package is damaged");
  const uint64_t row = index.is_valid ? index.row_of(unit_id) : 0;
  if (row == 0) return {};

  Sections whole = all_sections(package);
  Sections parts{{".debug_str.dwo", whole[".debug_str.dwo"]}};
  for (uint32_t column = 0; column < index.columns; ++column) {
    const char* name = section_of_column(element<uint32_t>(index.column_kinds, column), index.version);
    if (!name) continue;
    const uint64_t cell = (row - 1) * index.columns + column;
    Fields section(whole[name]);
    section.take_bytes(element<uint32_t>(index.offsets, cell));
    parts[name] = section.take_bytes(element<uint32_t>(index.sizes, cell));
  }
  return parts;
}

std::optional<Dwarf_Die> SplitUnits::open_unit(Sections sections, Dwarf_Die& skeleton, uint64_t unit_id) {
  const ElfFile& binary = *files_.with_dwarf();
  sections[".debug_addr.dwo"] =
      skeleton_part(binary, ".debug_addr", skeleton, {DW_AT_addr_base, DW_AT_GNU_addr_base});
  sections[".debug_ranges.dwo"] = skeleton_part(binary, ".debug_ranges", skeleton, {DW_AT_GNU_ranges_base});

  OpenUnit& unit = units_.emplace_back(headers_for(sections));
  unit.elf.reset(elf_memory(unit.headers.data(), unit.headers.size()));
  for (size_t number = 2; const auto& [name, contents] : sections) {
    Elf_Scn* section = elf_getscn(unit.elf.get(), number++);
    // Which of the two libdw asks for depends on its version.
    for (Elf_Data* data : {elf_getdata(section, nullptr), elf_rawdata(section, nullptr)}) {
      data->d_buf = const_cast<char*>(contents.data());
      data->d_size = contents.size();
    }
  }
  unit.dwarf.reset(dwarf_begin_elf(unit.elf.get(), DWARF_C_READ, nullptr));

  Dwarf_Die die;
  uint8_t type = 0;
  for (Dwarf_CU* at = nullptr;
       dwarf_get_units(unit.dwarf.get(), at, &at, nullptr, &type, &die, nullptr) == 0;) {
    uint64_t id = 0;
    dwarf_cu_info(at, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    if (type == DW_UT_split_compile && id == unit_id) return die;
  }
  units_.pop_back();
  return std::nullopt;
}

std::optional<Dwarf_Die> SplitUnits::find(Dwarf_Die& skeleton) {
  uint64_t unit_id = 0;
  dwarf_cu_info(skeleton.cu, nullptr, nullptr, nullptr, nullptr, &unit_id, nullptr, nullptr);
  if (!packages_) packages_ = open_packages();
  for (const auto& package : *packages_) {
    Sections sections = sections_in_package(*package, unit_id);
    if (sections.empty()) continue;
    if (const auto die = open_unit(std::move(sections), skeleton, unit_id)) return die;
    problems_.note_unreadable("a unit in its .dwp package is damaged");
  }

  const char* name = text_attribute(skeleton, DW_AT_dwo_name);
  if (!name) name = text_attribute(skeleton, DW_AT_GNU_dwo_name);
  if (!name) return std::nullopt;
  const char* compiled_in = text_attribute(skeleton, DW_AT_comp_dir);
  const std::string written_to =
      name[0] == '/' || !compiled_in ? name : fmt::format("{}/{}", compiled_in, name);
  std::vector<std::string> paths{search_.sysroot + written_to, files_.debug_folder + "/" + base_name(name)};
  for (const std::string& folder : search_.folders) paths.push_back(folder + "/" + base_name(name));
  for (const std::string& path : paths) {
    auto file = open_file(path);
    const auto die = file ? open_unit(all_sections(*file), skeleton, unit_id) : std::nullopt;
    if (!die) continue;
    dwo_files_.push_back(std::move(file));
    return die;
  }
  return std::nullopt;
}

}  // namespace candor
