#include "schemas/format/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "schemas/base/text.h"

namespace candor::layout {

std::string result_argument(const std::string& folder) {
  const unsigned char first = folder[0];
  const bool starts_like_path = std::isalnum(first) || first == '/' || first == '.' || first == '_';
  const bool is_view = std::ranges::count(kViewNames, folder) > 0;
  const std::string path = starts_like_path && !is_view ? folder : "./" + folder;
  if (printable(path) == path) return shell_word(path);

  // Between $' and ', a shell turns the escapes back into the bytes.
  std::string quoted = "$'";
  for (const char c : path) quoted += c == '\'' ? std::string(R"('"'"$')") : std::string(1, c);
  return quoted + "'";
}

std::string chunk_name(uint32_t first_sequence) { return fmt::format("chunk-{:08}.candor", first_sequence); }

std::optional<uint32_t> numbered(std::string_view name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return std::nullopt;
  return to_number<uint32_t>(name.substr(prefix.size()));
}

bool holds_recording(const std::string& folder) {
  return path_exists(folder + "/" + kManifest) ||
         std::ranges::any_of(list_folder(folder + "/" + kRaw), [](const std::string& name) {
           return name.starts_with("chunk-") && name.ends_with(".candor");
         });
}

bool lock_for_writing(const Fd& file) {
  struct flock lock{};
  lock.l_type = F_WRLCK;
  // On a file system without locks, a live recording reads as one whose collector died: still truncated.
  return fcntl(file.get(), F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool is_being_written(const std::string& path) { return is_being_written(Fd::open_regular(path)); }

bool is_being_written(const Fd& file) {
  struct flock lock{};
  lock.l_type = F_RDLCK;
  return file && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace candor::layout
