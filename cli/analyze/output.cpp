#include "cli/analyze/output.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "schemas/base/text.h"

namespace candor {

TextStyle style_for(int descriptor) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value ? value : "");
  };
  if (!isatty(descriptor)) return {to_number<uint16_t>(variable("COLUMNS")).value_or(0), false};
  winsize size{};
  ioctl(descriptor, TIOCGWINSZ, &size);
  return {size.ws_col != 0 ? size.ws_col : size_t{80},
          variable("NO_COLOR").empty() && variable("TERM") != "dumb"};
}

std::function<void(double)> terminal_progress() {
  if (!isatty(STDERR_FILENO)) return {};
  return [next = now() + kSecond / 4, shown = false](double done) mutable {
    if (done < 1 && now() < next) return;
    next = now() + kSecond / 10;
    if (done < 1) fmt::print(stderr, "\rindexing {:3.0f}%", done * 100);
    if (done >= 1 && shown) fmt::print(stderr, "\r{:13}\r", "");
    shown = true;
  };
}

Output::Output(const std::string& path)
    : path_(path.empty() ? "stdout" : path), file_(path.empty() ? stdout : std::fopen(path.c_str(), "we")) {
  if (!file_) fail();
}

void Output::close() const {
  if (std::ferror(file_) || std::fclose(file_) != 0) fail();
}

void Output::fail() const { throw_system_error(fmt::format("cannot write to '{}'", path_)); }

}  // namespace candor
