#include "collector/host/python_binary.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace candor {
namespace {

constexpr std::string_view kEvaluator = "_PyEval_EvalFrameDefault";
constexpr size_t kMaxEvaluatorBytes = kMiB;
constexpr size_t kMaxSearchedNames = 256 * kKiB;
constexpr int kJumpsToColdPart = 16;  // It has hundreds, and a function that is called by a jump has a few.

using Symbols = std::map<std::string, AddressRange, std::less<>>;

/// The section is there from 3.10 on. An older interpreter that is linked into a program exports its names.
bool may_be_python(const ElfFile& file, std::string_view path) {
  if (file.section(".PyRuntime") || matches_any("python* libpython*", base_name(path))) return true;
  const ElfFile::Section* names = file.section(".dynstr");
  const bool is_searched = names && file.segment(PT_INTERP) && names->header.sh_size <= kMaxSearchedNames;
  return is_searched && file.contents(*names).find(kEvaluator) != std::string_view::npos;
}

Symbols defined_python_symbols(const ElfFile& file) {
  Symbols symbols;
  for (const ElfFile::Section& section : file.sections()) {
    if (section.header.sh_type != SHT_SYMTAB && section.header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; data && gelf_getsym(data, i, &symbol); ++i) {
      const char* text = elf_strptr(file.handle(), section.header.sh_link, symbol.st_name);
      const std::string_view name = text && symbol.st_shndx != SHN_UNDEF ? text : "";
      if (name.starts_with("Py") || name.starts_with("_Py"))
        symbols.emplace(name, AddressRange{symbol.st_value, symbol.st_value + symbol.st_size});
    }
  }
  return symbols;
}

/// `Py_Version` is there from 3.11 on. The two before are told by functions that they were the first to have.
int minor_version(const ElfFile& file, const Symbols& symbols) {
  if (const auto version = symbols.find("Py_Version"); version != symbols.end()) {
    constexpr size_t kMinorByte = 2;
    const std::string bytes = file.read_loaded(version->second.start, sizeof(uint32_t));
    return bytes.size() > kMinorByte ? static_cast<uint8_t>(bytes[kMinorByte]) : 0;
  }
  if (symbols.contains("Py_NewRef")) return 10;
  return symbols.contains("PyCMethod_New") ? 9 : 0;
}

/// In a stripped file the cold part has no name. It is the function that conditional jumps lead to.
std::vector<AddressRange> cold_parts(const ElfFile& file, AddressRange hot) {
  if (file.header().e_machine != EM_X86_64) return {};
  const std::string code =
      file.read_loaded(hot.start, std::min<uint64_t>(hot.end - hot.start, kMaxEvaluatorBytes));
  const std::vector<Symbol> functions = frame_ranges(file);
  std::map<const Symbol*, int> jumps;
  constexpr size_t kJumpBytes = 6;  // 0F, 80 to 8F, and the distance
  for (size_t at = 0; at + kJumpBytes <= code.size(); ++at) {
    if (code[at] != 0x0f || (code[at + 1] & 0xf0) != 0x80) continue;
    int32_t distance = 0;
    std::memcpy(&distance, &code[at + 2], sizeof distance);
    const uint64_t target = hot.start + at + kJumpBytes + distance;
    const auto after = std::ranges::upper_bound(functions, target, {}, &Symbol::start);
    if (hot.holds(target) || after == functions.begin()) continue;
    if (const Symbol& function = *std::prev(after); function.contains(target)) ++jumps[&function];
  }
  std::vector<AddressRange> parts;
  for (const auto& [function, count] : jumps)
    if (count >= kJumpsToColdPart) parts.push_back({function->start, function->start + function->size});
  return parts;
}

}  // namespace

bool PythonBinary::is_in_evaluator(uint64_t address) const {
  return std::ranges::any_of(evaluator, [&](const AddressRange& part) { return part.holds(address); });
}

std::optional<PythonBinary> find_python(const ElfFile& file, std::string_view path) {
  if (!may_be_python(file, path)) return std::nullopt;
  const Symbols symbols = defined_python_symbols(file);
  const bool is_python = symbols.contains("PyEval_EvalCode") || file.section(".PyRuntime");
  if (!is_python) return std::nullopt;

  PythonBinary binary{.minor_version = minor_version(file, symbols)};
  if (const auto runtime = symbols.find("_PyRuntime"); runtime != symbols.end())
    binary.runtime = runtime->second.start;
  for (const auto& [name, range] : symbols)
    if (name.substr(0, name.find('.')) == kEvaluator) binary.evaluator.push_back(range);
  if (binary.evaluator.size() == 1)
    for (const AddressRange& part : cold_parts(file, binary.evaluator[0])) binary.evaluator.push_back(part);
  return binary;
}

}  // namespace candor
