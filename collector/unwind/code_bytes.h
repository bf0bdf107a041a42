// A module's machine code, read in blocks without waiting long for a slow file system.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "collector/host/file_thread.h"
#include "schemas/elf/elf_file.h"

namespace candor {

class CodeBytes {
 public:
  /// `at` gives at least so many bytes, unless the segment ends sooner.
  static constexpr size_t kLeastBytes = 32;

  CodeBytes(std::shared_ptr<const ElfFile> file, FileThread& files) : file_(std::move(file)), files_(files) {}

  /// The bytes from `address` on, valid until the next call. None outside the segments, or if they are late.
  std::string_view at(uint64_t address);
  /// Whether bytes have been late since the last call.
  bool take_miss() { return std::exchange(missed_, false); }
  size_t memory() const;

 private:
  struct Block {
    std::optional<uint64_t> offset;  // In the file
    std::string bytes;
  };

  const std::string* block_at(uint64_t offset, size_t size);

  std::shared_ptr<const ElfFile> file_;
  FileThread& files_;
  std::unordered_map<uint64_t, Block> blocks_;  // By slot; a new block takes over the memory of the old
  std::string_view recent_;                     // The last block, and its address
  uint64_t recent_address_ = 0;
  bool missed_ = false;
};

}  // namespace candor
