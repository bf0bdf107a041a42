// The memory that an unwinder reads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "collector/host/registers.h"

namespace candor {

class WordSource {
 public:
  virtual ~WordSource() = default;
  virtual bool read(uint64_t address, uint64_t& word) = 0;
};

/// A window of the stack, copied from `base` upwards, and optionally a source for everything else.
class StackMemory {
 public:
  StackMemory(uint64_t base, std::string_view window, WordSource* beyond = nullptr)
      : base_(base), window_(window), beyond_(beyond) {}
  explicit StackMemory(WordSource& source) : beyond_(&source) {}

  bool holds(uint64_t address, uint64_t word) {
    const uint64_t offset = address - base_;
    if (has_word_at(offset)) return std::memcmp(window_.data() + offset, &word, sizeof word) == 0;
    uint64_t found = 0;
    return beyond_ && beyond_->read(address, found) && found == word;
  }

  [[gnu::always_inline]] bool read(uint64_t address, uint64_t& word) {
    if (read_in_window(address, word)) return true;
    if (beyond_ && beyond_->read(address, word)) return true;
    missed_ = true;
    return false;
  }

  bool read_register(const Registers& registers, uint64_t number, uint64_t& value) {
    if (!registers.has(number)) return false;
    value = registers.values[number];
    return !(registers.in_memory & Registers::bit(number)) || read(value, value);
  }

  /// Whether a read has failed since the last call.
  bool take_miss() { return std::exchange(missed_, false); }

 private:
  static constexpr uint64_t kCacheLine = 64;
  static constexpr uint64_t kLookAhead = 12 * kCacheLine;

  bool has_word_at(uint64_t offset) const {
    return offset < window_.size() && window_.size() - offset >= sizeof(uint64_t);
  }

  [[gnu::always_inline]] bool read_in_window(uint64_t address, uint64_t& word) {
    const uint64_t offset = address - base_;
    if (!has_word_at(offset)) return false;
    // Another CPU wrote the window, and the next frames lie just above. Whole steps keep this branch rare.
    if (offset + kLookAhead > fetched_) {
      fetched_ = std::max(fetched_, offset);
      for (const uint64_t end = std::min(offset + 2 * kLookAhead, window_.size()); fetched_ < end;
           fetched_ += kCacheLine)
        __builtin_prefetch(window_.data() + fetched_);
    }
    std::memcpy(&word, window_.data() + offset, sizeof word);
    return true;
  }

  uint64_t base_ = 0;
  uint64_t fetched_ = 0;
  std::string_view window_;
  WordSource* beyond_;
  bool missed_ = false;
};

}  // namespace candor
