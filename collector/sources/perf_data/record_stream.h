// Cuts the bytes of a file or pipe into records, and unpacks those that `perf record -z` has compressed.
//
// The payloads of all compressed records together are one zstd stream. It holds ordinary records, which can
// begin in one payload and end in the next.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/base/file.h"

struct ZSTD_DCtx_s;

namespace candor::perf_data {

/// Reads until `buffer` is full or the input ends, and returns the count. Throws if reading fails.
size_t read_fully(const Fd& input, char* buffer, size_t size);

class RecordStream {
 public:
  /// Reads from the current position of `input`: `size` bytes, or else to its end.
  RecordStream(Fd input, std::optional<uint64_t> size);

  /// The next record, valid until the next call. Empty at the end. Throws if the input is cut short or
  /// damaged: nothing after that point can be read.
  std::string_view next();

 private:
  /// Bytes that have arrived and are not used yet.
  class Buffer {
   public:
    std::string_view unread() const { return std::string_view(bytes_.data(), end_).substr(start_); }
    void consume(size_t count) { start_ += count; }
    /// Makes room for `count` more bytes, and returns where they go.
    char* reserve(size_t count);
    void commit(size_t count) { end_ += count; }

   private:
    std::vector<char> bytes_;
    size_t start_ = 0;
    size_t end_ = 0;
  };

  struct FreeDecoder {
    void operator()(ZSTD_DCtx_s* decoder) const;
  };

  std::string_view take_record(Buffer& buffer) const;
  std::string_view next_stored();
  std::string_view next_unpacked();
  bool read_more();
  void skip(uint64_t count);
  [[noreturn]] void throw_cut_short() const;

  Fd input_;
  std::optional<uint64_t> size_;
  uint64_t bytes_read_ = 0;
  Buffer stored_;
  uint64_t bytes_to_skip_ = 0;  // After the record that was returned last

  std::unique_ptr<ZSTD_DCtx_s, FreeDecoder> decoder_;
  std::string_view packed_;  // What is left of a compressed record. It points into `stored_`.
  bool decoder_has_more_ = false;
  Buffer unpacked_;
};

}  // namespace candor::perf_data
