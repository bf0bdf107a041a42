// A zip file ends with a record that locates its directory. Each entry of that locates a member's own header,
// which is followed by the name, some padding, and the bytes.
#include "schemas/elf/zip_member.h"

#include <algorithm>

#include "schemas/base/fields.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

constexpr uint64_t kMaxMemberBytes = 512 * kMiB;
constexpr uint64_t kMaxDirectoryBytes = 64 * kMiB;
constexpr uint16_t kUncompressed = 0;

std::string read_directory(const Fd& archive) {
  constexpr uint64_t kLongestEndRecord = 22 + UINT16_MAX;  // With its comment
  const uint64_t size = archive.size();
  const std::string tail = archive.read_at(size - std::min(size, kLongestEndRecord), kLongestEndRecord);
  const size_t start = tail.rfind("PK\5\6");
  if (start == std::string::npos) return {};
  Fields end(std::string_view(tail).substr(start));
  end.take_bytes(12);  // The signature, disks and counts
  const auto bytes = end.take<uint32_t>();
  const auto offset = end.take<uint32_t>();
  return archive.read_at(offset, std::min<uint64_t>(bytes, kMaxDirectoryBytes));
}

uint64_t offset_of_bytes(const Fd& archive, uint64_t header) {
  constexpr uint64_t kHeaderBytes = 30;
  const std::string last_fields = archive.read_at(header + kHeaderBytes - 4, 4);
  Fields lengths(last_fields);
  const auto name = lengths.take<uint16_t>();
  const auto padding = lengths.take<uint16_t>();
  return header + kHeaderBytes + name + padding;
}

}  // namespace

bool is_zip_path(std::string_view path) {
  return path.ends_with(".apk") || path.ends_with(".zip") || path.ends_with(".jar");
}

std::vector<ZipMember> libraries_in_zip(const Fd& archive) {
  std::vector<ZipMember> members;
  const std::string directory = read_directory(archive);
  for (Fields entry(directory); entry.take_bytes(4) == "PK\1\2";) {
    entry.take_bytes(6);  // Versions and flags
    const auto method = entry.take<uint16_t>();
    entry.take_bytes(12);  // Time, checksum and compressed size
    const auto size = entry.take<uint32_t>();
    const auto name_length = entry.take<uint16_t>();
    const auto extra_length = entry.take<uint16_t>();
    const auto comment_length = entry.take<uint16_t>();
    entry.take_bytes(8);  // Disk and attributes
    const auto header = entry.take<uint32_t>();
    const std::string_view name = entry.take_bytes(name_length);
    entry.take_bytes(extra_length + comment_length);
    if (method == kUncompressed && name.ends_with(".so"))
      members.push_back({std::string(name), offset_of_bytes(archive, header), size});
  }
  return members;
}

Fd copy_member(const Fd& archive, const ZipMember& member) {
  if (member.size > kMaxMemberBytes) return {};
  Fd copy = Fd::holding("");
  for (uint64_t done = 0; done < member.size; done += kMiB)
    if (!copy.write_at(done, archive.read_at(member.offset + done, std::min(kMiB, member.size - done))))
      return {};
  return copy;
}

Fd open_file_or_member(const std::string& path) {
  const size_t separator = path.rfind(kZipSeparator);
  const std::string archive_path = path.substr(0, separator);
  if (separator == std::string::npos || !is_zip_path(archive_path)) return Fd::open_regular(path);
  const Fd archive = Fd::open_regular(archive_path);
  for (const ZipMember& member : libraries_in_zip(archive))
    if (member.name == path.substr(separator + kZipSeparator.size())) return copy_member(archive, member);
  return {};
}

}  // namespace candor
