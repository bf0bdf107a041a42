#include "collector/host/process_memory.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "schemas/base/file.h"

namespace candor {
namespace {

size_t read_through_proc(uint32_t tid, std::span<const iovec> local, std::span<const iovec> remote) {
  const Fd memory = Fd::open(fmt::format("/proc/{}/mem", tid));
  size_t arrived = 0;
  size_t filled = 0;  // Of the first local range
  for (const iovec& range : remote) {
    for (size_t done = 0; done < range.iov_len && !local.empty();) {
      const size_t wanted = std::min(range.iov_len - done, local[0].iov_len - filled);
      const auto address = static_cast<off_t>(reinterpret_cast<uintptr_t>(range.iov_base) + done);
      const ssize_t count =
          pread(memory.get(), static_cast<char*>(local[0].iov_base) + filled, wanted, address);
      arrived += std::max<ssize_t>(count, 0);
      if (count != static_cast<ssize_t>(wanted)) return arrived;
      done += wanted;
      filled += wanted;
      if (filled < local[0].iov_len) continue;
      local = local.subspan(1);
      filled = 0;
    }
  }
  return arrived;
}

}  // namespace

size_t read_process(uint32_t tid, std::span<const iovec> local, std::span<const iovec> remote) {
  const ssize_t bytes =
      process_vm_readv(static_cast<pid_t>(tid), local.data(), local.size(), remote.data(), remote.size(), 0);
  if (bytes >= 0) return bytes;
  const bool is_denied = errno == EPERM || errno == EACCES || errno == ENOSYS;
  return is_denied ? read_through_proc(tid, local, remote) : 0;
}

std::string read_process(uint32_t tid, uint64_t address, size_t size) {
  std::string bytes(size, '\0');
  const iovec local{bytes.data(), size};
  const iovec remote{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr): not ours
  bytes.resize(read_process(tid, {&local, 1}, {&remote, 1}));
  return bytes;
}

}  // namespace candor
