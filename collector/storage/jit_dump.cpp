#include "collector/storage/jit_dump.h"

#include <unordered_map>

#include "schemas/base/fields.h"
#include "schemas/base/units.h"

namespace candor {
namespace {

constexpr uint32_t kMagic = 0x4a695444;  // "JiTD"
constexpr uint64_t kTimesAreCycles = 1;  // A flag
constexpr uint32_t kLoad = 0;
constexpr uint32_t kMove = 1;
constexpr size_t kMaxRecords = size_t{1} << 22;
constexpr size_t kMaxMovable = size_t{1} << 18;
constexpr size_t kRecordBytesRead = 4 * kKiB;  // The rest is machine code, or the end of a very long name.

struct FileHeader {
  uint32_t magic, version, size, machine, padding, pid;
  uint64_t time, flags;
};
struct RecordHeader {
  uint32_t kind, size;
  uint64_t time;
};
struct Load {
  uint32_t pid, tid;
  uint64_t mapping, address, size, index;  // The name follows.
};
struct Move {
  uint32_t pid, tid;
  uint64_t mapping, old_address, address, size, index;
};

/// The function of a load record, and its index.
std::pair<Symbol, uint64_t> read_load(std::string_view record) {
  Fields in(record);
  in.take<RecordHeader>();
  const auto load = in.take<Load>();
  return {{load.address, load.size, std::string(in.text())}, load.index};
}

}  // namespace

void for_each_dumped_function(const Fd& dump, const DumpReader& reader,
                              const std::function<void(const Symbol&)>& visit) {
  const auto file = Fields(dump.read_at(0, sizeof(FileHeader))).take<FileHeader>();
  if (file.magic != kMagic) return;
  const uint64_t end = dump.size();
  std::unordered_map<uint64_t, uint64_t> load_offsets;  // By index
  uint64_t offset = file.size;
  for (size_t count = 0; count < kMaxRecords; ++count) {
    const std::string record = dump.read_at(offset, kRecordBytesRead);
    Fields in(record);
    const auto header = in.take<RecordHeader>();
    const bool is_whole = header.size >= sizeof header && offset + header.size <= end;
    if (!is_whole) return;
    const auto writer = Fields(in).take<uint32_t>();
    const bool is_in_time = (file.flags & kTimesAreCycles) || header.time <= uint64_t(reader.forked_at);
    const bool is_in_its_memory = writer == reader.pid || ((writer == file.pid || writer == 0) && is_in_time);
    if (header.kind == kLoad && is_in_its_memory) {
      const auto [function, index] = read_load(std::string_view(record).substr(0, header.size));
      if (load_offsets.size() < kMaxMovable) load_offsets[index] = offset;
      visit(function);
    } else if (header.kind == kMove && is_in_its_memory) {
      const auto move = in.take<Move>();
      if (const auto load = load_offsets.find(move.index); load != load_offsets.end())
        visit({move.address, move.size, read_load(dump.read_at(load->second, kRecordBytesRead)).first.name});
    }
    offset += header.size;
  }
}

}  // namespace candor
