// A thread's stack, as read from the live process at one moment.
#pragma once

#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <vector>

#include "collector/host/host.h"
#include "collector/unwind/stack_memory.h"
#include "schemas/base/interner.h"

namespace candor {

/// A stack can have megabytes, of which the unwinder needs a few words of each frame. So it is read in small
/// blocks, on demand, and each block only once.
class StackSnapshot final : public WordSource {
 public:
  /// Forgets everything, then reads in one system call the blocks that `earlier` needed.
  void take(const Host& host, uint32_t tid, const StackSnapshot* earlier = nullptr);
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
  /// Makes the block the recent one. False if it cannot be had.
  bool select(uint64_t number);
  /// Reads the blocks in `wanted_`, which are sorted.
  void fetch();

  const Host* host_ = nullptr;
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
