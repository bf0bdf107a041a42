// The layering of the source, and that the docs keep up with the tables.
#include <algorithm>
#include <filesystem>
#include <map>

#include "schemas/base/file.h"
#include "schemas/base/text.h"
#include "schemas/format/causes.h"
#include "schemas/format/stack_end.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

namespace fs = std::filesystem;

TEST_CASE("each folder includes only the layers below it") {
  const std::map<std::string, std::string> allowed = {
      {"schemas/", "schemas/"},
      {"collector/", "schemas/ collector/"},
      {"viewer-core/", "schemas/ viewer-core/"},
      {"cli/", "schemas/"},
      {"cli/collect/", "schemas/ collector/ cli/arguments.h cli/collect/"},
      {"cli/analyze/", "schemas/ viewer-core/ cli/arguments.h cli/analyze/"}};
  int includes = 0;
  for (const char* top : {"schemas", "collector", "viewer-core", "cli"})
    for (const auto& entry : fs::recursive_directory_iterator(fs::path(CANDOR_SOURCE_DIR) / top)) {
      if (entry.path().extension() != ".cpp" && entry.path().extension() != ".h") continue;
      const std::string path = fs::relative(entry.path(), CANDOR_SOURCE_DIR);
      std::string layers;
      for (const auto& [folder, below] : allowed)
        if (path.starts_with(folder)) layers = below;
      const std::string text = contents(entry.path());
      CAPTURE(path);
      CHECK((!contains(text, "<sqlite3.h>") || path.starts_with("viewer-core/store/")));
      CHECK((!contains(text, "perf_event.h") || path.starts_with("collector/")));
      for (const std::string_view line : split(text, '\n')) {
        if (!line.starts_with("#include \"")) continue;
        ++includes;
        CHECK_MESSAGE(std::ranges::any_of(split(layers, ' '),
                                          [&](auto layer) { return line.substr(10).starts_with(layer); }),
                      line);
      }
    }
  CHECK(includes > 100);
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
