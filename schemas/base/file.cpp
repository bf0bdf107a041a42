#include "schemas/base/file.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "schemas/base/clock.h"
#include "schemas/base/interner.h"

namespace candor {

Fd Fd::open(const std::string& path, int flags) { return Fd(::open(path.c_str(), flags | O_CLOEXEC, 0666)); }

Fd Fd::open_regular(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return {};
  }
  return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

Fd Fd::holding(std::string_view bytes) {
  Fd file(memfd_create("candor", MFD_CLOEXEC));
  return file && file.write_at(0, bytes) ? std::move(file) : Fd();
}

void Fd::reset() {
  if (fd_ < 0) return;
  const int saved = errno;
  close(std::exchange(fd_, -1));
  errno = saved;
}

std::string Fd::read_at(uint64_t offset, size_t limit) const {
  std::string bytes;
  size_t filled = 0;
  while (filled < limit) {
    // Files in /proc have no size, so the buffer grows with what arrives.
    if (filled == bytes.size()) bytes.resize(std::min(limit, std::max<size_t>(4096, filled * 4)));
    const ssize_t count =
        pread(fd_, &bytes[filled], bytes.size() - filled, static_cast<off_t>(offset + filled));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

bool Fd::write_at(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    offset += count;
    bytes.remove_prefix(count);
  }
  return true;
}

uint64_t Fd::size() const {
  struct stat status{};
  return fstat(fd_, &status) == 0 ? status.st_size : 0;
}

uint64_t Fd::version() const {
  struct stat status{};
  return fstat(fd_, &status) == 0 ? hash_mix(status.st_size, to_nanos(status.st_mtim)) : 0;
}

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  const Fd file = Fd::open_regular(path);
  if (!file) return std::nullopt;
  return file.read_at(0, limit);
}

bool replace_file(const std::string& path, const std::string& temporary, std::string_view bytes) {
  const Fd file = Fd::open(temporary, O_WRONLY | O_CREAT | O_TRUNC);
  if (file && file.write_at(0, bytes) && rename(temporary.c_str(), path.c_str()) == 0) return true;
  const int error = errno;
  unlink(temporary.c_str());
  errno = error;
  return false;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (!folder) return names;
  while (const dirent* entry = readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(folder);
  std::ranges::sort(names);
  return names;
}

bool path_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

std::string folder_name(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

}  // namespace candor
