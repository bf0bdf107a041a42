#include "collector/host/live_memory.h"

#include <vector>

namespace candor {

std::string LiveMemory::read_up_to(std::span<const MemoryRange> ranges) const {
  std::vector<iovec> remote;
  size_t size = 0;
  for (const MemoryRange& range : ranges) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): not ours
    remote.push_back({reinterpret_cast<void*>(range.address), range.size});
    size += range.size;
  }
  std::string bytes(size, '\0');
  const iovec local{bytes.data(), size};
  bytes.resize(host_.read_memory(tid_, {&local, 1}, remote));
  return bytes;
}

std::string LiveMemory::read_up_to(uint64_t address, size_t size) const {
  const MemoryRange range{address, size};
  return read_up_to({&range, 1});
}

std::optional<std::string> LiveMemory::read(uint64_t address, size_t size) const {
  std::string bytes = read_up_to(address, size);
  if (bytes.size() != size) return std::nullopt;
  return bytes;
}

std::optional<uint64_t> LiveMemory::word(uint64_t address) const {
  const std::optional<std::string> bytes = read(address, sizeof(uint64_t));
  if (!bytes) return std::nullopt;
  return number_at(*bytes, 0);
}

}  // namespace candor
