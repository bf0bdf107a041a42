// Reads the memory of a running process.
#pragma once

#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "collector/unwind/stack_memory.h"
#include "schemas/base/clock.h"
#include "schemas/base/interner.h"

namespace candor {

/// Up to `size` bytes at `address`; fewer where the memory ends, and none if it cannot be read.
std::string read_process(uint32_t tid, uint64_t address, size_t size);

/// One look at a thread's stack. Blocks are read on demand, and each only once.
class LiveMemory final : public WordSource {
 public:
  /// Forgets everything, then reads in one system call the blocks that `earlier` needed.
  void look(uint32_t tid, const LiveMemory* earlier = nullptr);
  /// Nothing more is read from the process: what was not seen stays unknown.
  void freeze() { frozen_ = true; }

  bool read(uint64_t address, uint64_t& word) override;

  Nanos time() const { return time_; }
  /// Whether any block could be read.
  bool readable() const { return readable_; }
  size_t memory() const { return blocks_.capacity() * sizeof(Block); }

 private:
  static constexpr size_t kBlockBytes = 512;

  struct BlockNumber {
    uint64_t value = 0;
    uint64_t key() const { return hash_mix(value, 0); }
    bool operator==(const BlockNumber&) const = default;
  };
  struct Block {
    std::array<char, kBlockBytes> bytes;
  };
  enum class State : uint8_t { absent, unreadable, present, used };

  uint32_t id_of(uint64_t number);
  /// Reads the blocks in `wanted_`, which are sorted.
  void fetch();

  uint32_t tid_ = 0;
  Nanos time_ = 0;
  bool frozen_ = true;
  bool readable_ = false;
  Interner<BlockNumber> numbers_;
  std::vector<Block> blocks_;  // By id, like `states_`
  std::vector<State> states_;
  uint32_t recent_ = 0;
  std::vector<uint64_t> wanted_;
  std::vector<iovec> local_;
  std::vector<iovec> remote_;
};

}  // namespace candor
