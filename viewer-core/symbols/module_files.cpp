#include "viewer-core/symbols/module_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>

#include "schemas/base/clock.h"
#include "schemas/base/fields.h"
#include "schemas/elf/zip_member.h"
#include "viewer-core/symbols/download.h"

namespace candor {
namespace {

constexpr auto kAccess = ElfFile::Access::map;

using FileTest = std::function<bool(const ElfFile&)>;

/// Whether `file` has other names at the address of a kept symbol, and not that one.
bool contradicts(const ElfFile& file, std::span<const Symbol> kept) {
  const ElfFile::Section* table = file.section(".symtab");
  Elf_Data* data = table && !kept.empty() ? elf_getdata(table->handle, nullptr) : nullptr;
  std::set<uint64_t> with_function;   // Addresses
  std::set<uint64_t> with_kept_name;  // On a symbol of any type, such as an ifunc's
  GElf_Sym symbol{};
  for (int i = 0; data && gelf_getsym(data, i, &symbol); ++i) {
    const auto saved = std::ranges::lower_bound(kept, symbol.st_value, {}, &Symbol::start);
    if (saved == kept.end() || saved->start != symbol.st_value) continue;
    const char* name = elf_strptr(file.handle(), table->header.sh_link, symbol.st_name);
    if (!name || saved->name.empty() || saved->name.ends_with("@plt")) continue;
    if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0) with_function.insert(saved->start);
    const std::string_view without_version(name, std::strcspn(name, "@"));
    if (std::ranges::count(saved->names(), without_version) > 0) with_kept_name.insert(saved->start);
  }
  return !std::ranges::includes(with_kept_name, with_function);
}

/// Some build systems give every build the same id. Older results and imports have nothing else to go by.
bool is_recorded_file(const ElfFile& file, const Module& module, std::span<const Symbol> kept) {
  if (module.build_id.empty()) return file.content_hash() == module.content_hash;
  if (file.build_id() != module.build_id) return false;
  if (module.content_hash == 0) return true;
  const bool has_other_code = file.section(".text") && file.code_hash() != module.content_hash;
  return !has_other_code && !contradicts(file, kept);
}

std::unique_ptr<ElfFile> open_if(Fd fd, const FileTest& accepts) {
  auto file = ElfFile::open(std::move(fd), kAccess);
  return file && accepts(*file) ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> open_first(const std::vector<std::string>& paths, const FileTest& accepts) {
  for (const std::string& path : paths)
    if (auto file = open_if(open_file_or_member(path), accepts)) return file;
  return nullptr;
}

std::unique_ptr<ElfFile> download_debug_file(const std::string& build_id, const FileTest& accepts) {
  Fd file = ask_debuginfod(build_id);
  return file ? open_if(std::move(file), accepts) : nullptr;
}

}  // namespace

const ElfFile* ModuleFiles::with_dwarf() const {
  if (binary && binary->has_dwarf()) return binary.get();
  return debug && debug->has_dwarf() ? debug.get() : nullptr;
}

ModuleFiles find_module_files(const Module& module, const SearchPaths& search, std::span<const Symbol> kept) {
  ModuleFiles files{.recorded_path = module.path};
  if (module.kind != ModuleKind::elf || !module.path.starts_with('/')) return files;
  std::vector<std::string> paths{search.sysroot + module.path, module.path};
  for (const std::string& folder : search.folders) {
    paths.push_back(folder + "/" + base_name(module.path));
    paths.push_back(folder + module.path);
    if (!module.build_id.empty()) paths.push_back(folder + "/" + build_id_path(module.build_id));
  }
  const FileTest is_recorded = [&](const ElfFile& file) { return is_recorded_file(file, module, kept); };
  files.binary = open_first(paths, is_recorded);
  if (!files.with_dwarf()) {
    // Without a build id, the binary's debug link vouches for the file.
    const FileTest accepts = module.build_id.empty() ? FileTest() : is_recorded;
    files.debug = find_debug_file(files.binary.get(), module.path, module.build_id, search, kAccess, accepts,
                                  &files.damaged);
  }
  if (!files.with_dwarf())
    if (auto downloaded = download_debug_file(module.build_id, is_recorded))
      files.debug = std::move(downloaded);
  if (const ElfFile* file = files.with_dwarf()) {
    std::error_code ignored;
    files.debug_folder =
        std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file->file()->get()), ignored)
            .parent_path();
  }
  return files;
}

std::optional<SharedFileLink> read_debug_sup(const ElfFile& file) {
  const ElfFile::Section* section = file.section(".debug_sup");
  if (!section) return std::nullopt;
  Fields fields(file.contents(*section));
  fields.take<uint16_t>();  // The version
  fields.take<uint8_t>();   // Whether this is the shared file
  const std::string path(fields.text());
  fields.take_bytes(path.size() + 1);
  const auto checksum_bytes = fields.take<uint8_t>();  // LEB128, but no checksum has over 127 bytes
  return SharedFileLink{path, std::string(fields.take_bytes(checksum_bytes))};
}

std::unique_ptr<ElfFile> find_shared_debug_file(const SharedFileLink& link, const std::string& linked_from,
                                                const SearchPaths& search) {
  const FileTest is_linked = [&](const ElfFile& file) {
    const std::optional<SharedFileLink> own = read_debug_sup(file);
    return own ? own->path.empty() && own->id == link.id : file.build_id() == link.id;
  };
  const bool is_absolute = link.path.starts_with('/');
  std::vector<std::string> paths{is_absolute ? search.sysroot + link.path : linked_from + "/" + link.path};
  for (const std::string& folder : search.folders) paths.push_back(folder + "/" + base_name(link.path));
  auto file = open_first(paths, is_linked);
  if (!file) file = find_debug_file(nullptr, link.path, link.id, search, kAccess);
  return file ? std::move(file) : download_debug_file(link.id, is_linked);
}

void limit_debuginfod() {
  setenv("DEBUGINFOD_TIMEOUT", "5", 0);    // Seconds without data
  setenv("DEBUGINFOD_MAXTIME", "120", 0);  // Seconds for one file
  setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
}

}  // namespace candor
