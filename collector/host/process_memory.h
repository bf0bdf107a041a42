// Reads the memory of a live process.
#pragma once

#include <sys/uio.h>

#include <cstdint>
#include <span>
#include <string>

namespace candor {

/// As process_vm_readv, which older container runtimes deny: it then reads /proc/PID/mem. Returns how many
/// bytes have arrived.
size_t read_process(uint32_t tid, std::span<const iovec> local, std::span<const iovec> remote);

/// Up to `size` bytes at `address`; fewer where the memory ends, and none if it cannot be read.
std::string read_process(uint32_t tid, uint64_t address, size_t size);

}  // namespace candor
