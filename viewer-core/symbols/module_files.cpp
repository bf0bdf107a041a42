#include "viewer-core/symbols/module_files.h"

#include <elfutils/debuginfod.h>
#include <fmt/format.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>

#include "schemas/base/clock.h"

namespace candor {
namespace {

constexpr auto kAccess = ElfFile::Access::map;
constexpr Nanos kSlowFailure = 2 * kSecond;

std::unique_ptr<ElfFile> open_verified(Fd file, const Module& module) {
  auto elf = ElfFile::open(std::move(file), kAccess);
  if (!elf) return nullptr;
  const bool same = module.build_id.empty() ? elf->content_hash() == module.content_hash
                                            : elf->build_id() == module.build_id;
  return same ? std::move(elf) : nullptr;
}

std::unique_ptr<ElfFile> open_first(const std::vector<std::string>& paths, const Module& module) {
  for (const std::string& path : paths)
    if (auto file = open_verified(Fd::open_regular(path), module)) return file;
  return nullptr;
}

std::unique_ptr<ElfFile> download_debug_file(const Module& module) {
  // One slow failure ends the asking, or a dead server would cost its time limit for every module.
  static std::atomic<bool> given_up = false;
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (!servers || !*servers || module.build_id.empty() || given_up) return nullptr;
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(debuginfod_begin(),
                                                                             debuginfod_end);
  if (!client) return nullptr;
  const Nanos start = now();
  const int fd =
      debuginfod_find_debuginfo(client.get(), reinterpret_cast<const unsigned char*>(module.build_id.data()),
                                static_cast<int>(module.build_id.size()), nullptr);
  if (fd < 0 && now() - start > kSlowFailure && !given_up.exchange(true))
    std::fputs("analyze: the server in DEBUGINFOD_URLS is too slow; going on without it\n", stderr);
  return fd < 0 ? nullptr : open_verified(Fd(fd), module);
}

}  // namespace

const ElfFile* ModuleFiles::with_dwarf() const {
  if (binary && binary->has_dwarf()) return binary.get();
  return debug && debug->has_dwarf() ? debug.get() : nullptr;
}

ModuleFiles find_module_files(const Module& module, const SearchPaths& search) {
  ModuleFiles files;
  if (module.kind != ModuleKind::elf || !module.path.starts_with('/')) return files;
  std::vector<std::string> paths{search.sysroot + module.path, module.path};
  for (const std::string& folder : search.folders) {
    paths.push_back(folder + "/" + base_name(module.path));
    paths.push_back(folder + module.path);
    if (!module.build_id.empty()) paths.push_back(folder + "/" + build_id_path(module.build_id));
  }
  files.binary = open_first(paths, module);
  if (!files.with_dwarf())
    files.debug = find_debug_file(files.binary.get(), module.path, module.build_id, search, kAccess);
  if (!files.with_dwarf())
    if (auto downloaded = download_debug_file(module)) files.debug = std::move(downloaded);
  if (const ElfFile* file = files.with_dwarf()) {
    std::error_code ignored;
    files.debug_folder =
        std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file->file()->get()), ignored)
            .parent_path();
  }
  return files;
}

std::unique_ptr<ElfFile> find_shared_debug_file(const std::string& link, const std::string& build_id,
                                                const std::string& linked_from, const SearchPaths& search) {
  const Module wanted{ModuleKind::elf, link, build_id};
  std::vector<std::string> paths{link.starts_with('/') ? search.sysroot + link : linked_from + "/" + link};
  for (const std::string& folder : search.folders) paths.push_back(folder + "/" + base_name(link));
  auto file = open_first(paths, wanted);
  if (!file) file = find_debug_file(nullptr, link, build_id, search, kAccess);
  return file ? std::move(file) : download_debug_file(wanted);
}

void limit_debuginfod() {
  setenv("DEBUGINFOD_TIMEOUT", "5", 0);    // Seconds without data
  setenv("DEBUGINFOD_MAXTIME", "120", 0);  // Seconds for one file
  setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
}

}  // namespace candor
