// File descriptors, and whole-buffer reads and writes.
#pragma once

#include <fcntl.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace candor {

/// Owns a descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { reset(); }

  /// Opens with close-on-exec. On failure the result is false, and errno says why.
  static Fd open(const std::string& path, int flags = O_RDONLY);
  /// Opens for reading, and refuses what is no regular file, since a pipe or device could block.
  static Fd open_regular(const std::string& path);
  /// A file in memory that holds `bytes`.
  static Fd holding(std::string_view bytes);

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void reset();

  /// Up to `limit` bytes from `offset`: fewer at the end of the file, or on an error.
  std::string read_at(uint64_t offset, size_t limit) const;
  /// False, with errno set, unless every byte was written.
  [[nodiscard]] bool write_at(uint64_t offset, std::string_view bytes) const;
  uint64_t size() const;
  /// A number that changes when the contents do.
  uint64_t version() const;

 private:
  int fd_ = -1;
};

/// The first `limit` bytes of a regular file, or nothing if it cannot be opened.
std::optional<std::string> read_file(const std::string& path, size_t limit = size_t{1} << 20);

/// Writes `temporary` and renames it to `path`, so that no reader sees a part. False, with errno set, on
/// failure.
[[nodiscard]] bool replace_file(const std::string& path, const std::string& temporary,
                                std::string_view bytes);

/// The names in a folder, sorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

bool path_exists(const std::string& path);
std::string base_name(std::string_view path);
/// `path` without its last part; "." if it has only one.
std::string folder_name(std::string_view path);

}  // namespace candor
