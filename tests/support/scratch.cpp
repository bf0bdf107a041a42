#include "tests/support/scratch.h"

#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "schemas/base/file.h"

namespace candor::testing {
namespace {

std::string& root() {
  static std::string path;
  return path;
}

}  // namespace

std::string scratch(const std::string& name) {
  static int count = 0;
  if (root().empty()) {
    root() = std::filesystem::temp_directory_path() / "candor-test-XXXXXX";
    REQUIRE(mkdtemp(root().data()) != nullptr);
    chmod(root().c_str(), 0777);
    umask(022);
  }
  const std::string folder = root() + "/" + std::to_string(++count);
  mkdir(folder.c_str(), 0);
  chmod(folder.c_str(), 0777);
  return folder + "/" + name;
}

std::string scratch_folder(const std::string& name) {
  std::string path = scratch(name);
  std::filesystem::create_directories(path);
  return path;
}

void clean_up(bool passed) {
  std::error_code ignored;
  if (root().empty()) return;
  if (passed)
    std::filesystem::remove_all(root(), ignored);
  else
    std::printf("The recordings are kept in %s. Repeat with: tests/run -R 'NAME OF THE TEST'\n",
                root().c_str());
}

void write_file(const std::string& path, const std::string& bytes) {
  REQUIRE(Fd::open(path, O_WRONLY | O_CREAT | O_TRUNC).write_at(0, bytes));
}

std::string contents(const std::string& path) { return read_file(path, SIZE_MAX).value_or(""); }

void skip(const std::string& reason) {
  std::printf("SKIPPED: %s\n", reason.c_str());
  clean_up(true);
  std::exit(77);
}

}  // namespace candor::testing
