// The layering of the source, and that the docs keep up with the tables.
#include <algorithm>
#include <filesystem>

#include "schemas/base/file.h"
#include "schemas/base/text.h"
#include "schemas/format/causes.h"
#include "schemas/format/stack_end.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

namespace fs = std::filesystem;

using Lines = std::vector<std::string>;

/// Calls `visit(path, text)` for each C++ file under `folder`.
void for_each_source(const std::string& folder, const auto& visit) {
  for (const auto& entry : fs::recursive_directory_iterator(fs::path(CANDOR_SOURCE_DIR) / folder))
    if (entry.path().extension() == ".cpp" || entry.path().extension() == ".h")
      visit(fs::relative(entry.path(), CANDOR_SOURCE_DIR).string(), contents(entry.path()));
}

/// Each of `folders` may include itself, those before it, and `below`.
void check_layers(const std::string& top, const Lines& folders, Lines allowed) {
  for (const std::string& folder : folders) {
    allowed.push_back(top + "/" + folder + "/");
    for_each_source(allowed.back(), [&](const std::string& path, const std::string& text) {
      constexpr std::string_view kInclude = "#include \"";
      for (const std::string_view line : split(text, '\n')) {
        if (!line.starts_with(kInclude)) continue;
        const auto is_included = [&](const std::string& layer) {
          return line.substr(kInclude.size()).starts_with(layer);
        };
        CHECK_MESSAGE(std::ranges::any_of(allowed, is_included), path, ": ", line);
      }
    });
  }
  for (const auto& entry : fs::directory_iterator(fs::path(CANDOR_SOURCE_DIR) / top)) {
    const std::string name = entry.path().filename();
    if (top != "cli")
      CHECK_MESSAGE((name == "CMakeLists.txt" || std::ranges::count(folders, name) == 1), top, "/", name);
  }
}

TEST_CASE("each folder includes only the layers below it") {
  check_layers("schemas", {"base", "elf", "format"}, {});
  check_layers(
      "collector",
      {"host", "process", "sdk", "sources", "tasks", "unwind", "stacks", "storage", "record", "session"},
      {"schemas/"});
  check_layers("viewer-core", {"symbols", "store", "ingest", "job", "query", "report", "export", "html"},
               {"schemas/"});
  check_layers("cli", {"collect"}, {"schemas/", "collector/", "cli/arguments.h"});
  check_layers("cli", {"analyze"}, {"schemas/", "viewer-core/", "cli/arguments.h"});
  for_each_source("viewer-core", [](const std::string& path, const std::string& text) {
    CHECK_MESSAGE((!contains(text, "<sqlite3.h>") || path.starts_with("viewer-core/store/")), path);
  });
}

TEST_CASE("the pipeline reaches the machine only through the host") {
  const Lines direct_calls = {"/proc/",       " now(",           "(now(",         "read_file(",
                              "path_exists(", "process_status(", "status_field(", "read_maps(",
                              "live_host",    "Fd::open",        ".sampler"};
  for (const char* folder : {"collector/tasks", "collector/unwind", "collector/stacks", "collector/record"})
    for_each_source(folder, [&](const std::string& path, const std::string& text) {
      for (const std::string& call : direct_calls) CHECK_MESSAGE(!contains(text, call), path, ": ", call);
    });
}

TEST_CASE("the docs list every cause and every reason for a partial stack") {
  const std::string losses = contents(CANDOR_SOURCE_DIR "/docs/data-loss.md");
  for (const CauseInfo& info : all_causes())
    CHECK_MESSAGE(contains(losses, "`" + std::string(info.name) + "`"), info.name);
  const std::string stacks = contents(CANDOR_SOURCE_DIR "/docs/stacks.md");
  for (const StackEndInfo& info : kStackEnds)
    CHECK_MESSAGE(contains(stacks, "`" + std::string(info.name) + "`"), info.name);
}

}  // namespace
}  // namespace candor::testing
