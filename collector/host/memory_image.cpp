// Rebuilds an ELF file from memory, for code whose file cannot be opened. The copy has unwind
// tables and exported symbols, but no sections.
#include <elf.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstring>

#include "collector/host/mapped_file.h"
#include "collector/host/process_memory.h"
#include "collector/host/procfs.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

constexpr uint64_t kMaxImageBytes = 256 * kMiB;

template <class T>
std::vector<T> read_array(uint32_t tid, uint64_t address, size_t count) {
  const std::string bytes = read_process(tid, address, count * sizeof(T));
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
  return values;
}

/// Where the start of the file is mapped: in the last such mapping at or below the code.
uint64_t find_header(const MappingEvent& mapping) {
  uint64_t header = 0;
  bool still_mapped = false;
  for (const MapsLine& line : read_maps(mapping.tid)) {
    if (line.inode != mapping.inode) continue;
    // With lld, the code's mapping can start at offset zero too.
    if (line.offset == 0 && (line.start < mapping.start || (line.start == mapping.start && header == 0)))
      header = line.start;
    still_mapped |= line.start == mapping.start;
  }
  return still_mapped ? header : 0;
}

/// glibc's loader adds the load address to the table addresses in the dynamic segment.
bool unrelocate(const Fd& image, std::vector<Elf64_Dyn> entries, uint64_t offset, uint64_t bias) {
  for (Elf64_Dyn& entry : entries)
    if (entry.d_un.d_ptr >= bias) entry.d_un.d_ptr -= bias;
  return image.write_at(offset,
                        {reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof(Elf64_Dyn)});
}

}  // namespace

Fd copy_loaded_image(const MappingEvent& mapping) {
  const uint64_t base = find_header(mapping);
  auto headers = read_array<Elf64_Ehdr>(mapping.tid, base, 1);
  if (headers.empty() || std::memcmp(headers[0].e_ident, ELFMAG, SELFMAG) != 0) return {};
  Elf64_Ehdr& header = headers[0];
  const auto segments = read_array<Elf64_Phdr>(mapping.tid, base + header.e_phoff, header.e_phnum);
  const auto first = std::ranges::find(segments, uint32_t{PT_LOAD}, &Elf64_Phdr::p_type);
  if (first == segments.end()) return {};
  const uint64_t bias = base - (first->p_vaddr - first->p_offset);

  Fd image = Fd::holding("");
  uint64_t room = kMaxImageBytes;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_offset > kMaxImageBytes || segment.p_filesz > room) return {};
    const uint64_t address = bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W)) {
      room -= segment.p_filesz;
      for (uint64_t done = 0; done < segment.p_filesz; done += kMiB)
        if (!image.write_at(segment.p_offset + done, read_process(mapping.tid, address + done,
                                                                  std::min(kMiB, segment.p_filesz - done))))
          return {};
    } else if (segment.p_type == PT_DYNAMIC) {
      const size_t count = std::min<size_t>(segment.p_filesz / sizeof(Elf64_Dyn), 4096);
      if (!unrelocate(image, read_array<Elf64_Dyn>(mapping.tid, address, count), segment.p_offset, bias))
        return {};
    }
  }
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  return image.write_at(0, {reinterpret_cast<const char*>(&header), sizeof header}) ? std::move(image) : Fd();
}

Fd copy_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number.
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (!header) return {};
  return Fd::holding(
      {reinterpret_cast<const char*>(header), header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)});
}

}  // namespace candor
