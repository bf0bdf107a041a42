#include "schemas/elf/elf_file.h"

#include <elfutils/libdwelf.h>

#include <algorithm>

#include "schemas/base/interner.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

constexpr size_t kMaxHeaders = 1 << 16;
constexpr uint64_t kHashedAtEachEnd = 32 * kMiB;
constexpr size_t kMaxBuildIdBytes = 64;

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(std::shared_ptr<const Fd> file, Access access) {
  static const bool ready = elf_version(EV_CURRENT) != EV_NONE;
  if (!ready || !file || !*file) return nullptr;
  Elf* elf = elf_begin(file->get(), access == Access::map ? ELF_C_READ_MMAP : ELF_C_READ, nullptr);
  std::unique_ptr<ElfFile> opened(new ElfFile(std::move(file), elf));
  return opened->header_.e_ident[EI_DATA] == ELFDATA2LSB ? std::move(opened) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::open(Fd file, Access access) {
  return open(std::make_shared<const Fd>(std::move(file)), access);
}

ElfFile::ElfFile(std::shared_ptr<const Fd> file, Elf* elf) : file_(std::move(file)), elf_(elf) {
  if (!elf || !gelf_getehdr(elf, &header_)) return;
  GElf_Phdr segment{};
  while (segments_.size() < kMaxHeaders && gelf_getphdr(elf, static_cast<int>(segments_.size()), &segment))
    segments_.push_back(segment);
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return;
  for (Elf_Scn* at = elf_nextscn(elf, nullptr); at && sections_.size() < kMaxHeaders;
       at = elf_nextscn(elf, at)) {
    GElf_Shdr header{};
    if (!gelf_getshdr(at, &header)) continue;
    const char* name = elf_strptr(elf, names, header.sh_name);
    sections_.push_back({at, header, name ? name : ""});
  }
}

ElfFile::~ElfFile() { elf_end(elf_); }

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  for (const Section& candidate : sections_)
    if (candidate.name == name && candidate.header.sh_type != SHT_NOBITS) return &candidate;
  return nullptr;
}

const GElf_Phdr* ElfFile::segment(uint32_t type) const {
  const auto found = std::ranges::find(segments_, type, &GElf_Phdr::p_type);
  return found == segments_.end() ? nullptr : &*found;
}

std::string_view ElfFile::contents(const Section& section) {
  if (section.header.sh_flags & SHF_COMPRESSED) elf_compress(section.handle, 0, 0);
  if (section.name.starts_with(".zdebug")) elf_compress_gnu(section.handle, 0, 0);
  const Elf_Data* data = elf_getdata(section.handle, nullptr);
  if (!data || !data->d_buf) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::string ElfFile::read_loaded(uint64_t address, size_t size) const {
  for (const GElf_Phdr& load : segments_) {
    const uint64_t inside = address - load.p_vaddr;
    if (load.p_type == PT_LOAD && inside < load.p_filesz)
      return file_->read_at(load.p_offset + inside, std::min<uint64_t>(size, load.p_filesz - inside));
  }
  return {};
}

std::optional<uint64_t> ElfFile::offset_to_address(uint64_t offset, uint64_t size) const {
  // lld packs segments into shared pages at different addresses, so only an executable one will do.
  for (const GElf_Phdr& load : segments_)
    if (load.p_type == PT_LOAD && (load.p_flags & PF_X) && load.p_offset < offset + size &&
        offset < load.p_offset + load.p_filesz)
      return load.p_vaddr - load.p_offset;
  return std::nullopt;
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  if (size < 2 || static_cast<size_t>(size) > kMaxBuildIdBytes) return {};
  return {static_cast<const char*>(bytes), static_cast<size_t>(size)};
}

uint64_t ElfFile::content_hash() const {
  const uint64_t size = file_->size();
  uint64_t hash = size;
  for (uint64_t offset = 0; offset < size; offset += kMiB)
    if (offset < kHashedAtEachEnd || size - offset <= kHashedAtEachEnd)
      hash = hash_bytes(file_->read_at(offset, kMiB), hash);
  return hash;
}

}  // namespace candor
