// Finds and verifies the debug information that is kept apart from a binary.
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <zlib.h>

#include "schemas/base/text.h"
#include "schemas/base/units.h"
#include "schemas/elf/elf_file.h"

namespace candor {
namespace {

constexpr size_t kMaxMiniDebugInfoBytes = 64 * kMiB;
constexpr const char* kSystemDebugFolder = "/usr/lib/debug";

uint32_t crc_of(const Fd& file) {
  uLong crc = 0;
  for (uint64_t offset = 0;; offset += kMiB) {
    const std::string part = file.read_at(offset, kMiB);
    if (part.empty()) return crc;
    crc = crc32(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
}

}  // namespace

std::string build_id_path(std::string_view build_id) {
  return ".build-id/" + to_hex(build_id.substr(0, 1)) + "/" + to_hex(build_id.substr(1));
}

std::unique_ptr<ElfFile> find_debug_file(const ElfFile* binary, const std::string& path,
                                         const std::string& build_id, const SearchPaths& search,
                                         ElfFile::Access access,
                                         const std::function<bool(const ElfFile&)>& accepts,
                                         std::string* damaged) {
  GElf_Word crc = 0;
  const char* link = binary ? dwelf_elf_gnu_debuglink(binary->handle(), &crc) : nullptr;
  if (build_id.empty() && !link) return nullptr;
  const std::string name = link ? link : base_name(path) + ".debug";
  const std::string home = folder_name(path);

  std::vector<std::string> candidates;
  std::vector<std::string> roots = search.folders;
  roots.push_back(search.sysroot + kSystemDebugFolder);
  for (const std::string& root : roots) {
    if (!build_id.empty()) candidates.push_back(root + "/" + build_id_path(build_id) + ".debug");
    candidates.push_back(root + "/" + name);
    candidates.push_back(root + home + "/" + name);
    candidates.push_back(root + "/" + base_name(path));  // An unstripped copy
  }
  candidates.push_back(search.sysroot + home + "/" + name);
  candidates.push_back(search.sysroot + home + "/.debug/" + name);

  for (const std::string& candidate : candidates) {
    Fd fd = Fd::open_regular(candidate);
    if (!fd) continue;
    auto file = ElfFile::open(std::move(fd), access);
    const bool is_debug_name = candidate.ends_with(".debug") || candidate.ends_with("/" + name);
    if (damaged && is_debug_name && (!file || file->sections().empty())) *damaged = base_name(candidate);
    if (!file || !(file->has_dwarf() || file->section(".symtab"))) continue;
    const bool same_id = build_id.empty() ? crc_of(*file->file()) == crc : file->build_id() == build_id;
    if (!same_id || (accepts && !accepts(*file))) continue;
    const bool is_comparable = binary && binary->section(".text") && file->section(".text");
    if (!is_comparable || file->code_hash() == binary->code_hash()) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> open_mini_debug_info(const ElfFile& binary) {
  const ElfFile::Section* section = binary.section(".gnu_debugdata");
  if (!section) return nullptr;
  const std::string_view packed = binary.contents(*section);
  // Pages of the buffer that are never written cost nothing.
  const auto plain = std::make_unique_for_overwrite<char[]>(kMaxMiniDebugInfoBytes);
  uint64_t memory_limit = 4 * kMaxMiniDebugInfoBytes;
  size_t read = 0;
  size_t written = 0;
  if (lzma_stream_buffer_decode(&memory_limit, 0, nullptr, reinterpret_cast<const uint8_t*>(packed.data()),
                                &read, packed.size(), reinterpret_cast<uint8_t*>(plain.get()), &written,
                                kMaxMiniDebugInfoBytes) != LZMA_OK)
    return nullptr;
  return ElfFile::open(Fd::holding({plain.get(), written}), ElfFile::Access::read);
}

}  // namespace candor
