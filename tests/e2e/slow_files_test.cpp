// The program's files are on a slow file system.
#include <fmt/format.h>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

TEST_CASE("a slow file system costs names for a while, and no samples") {
  need_perf_events();
  const std::string program = scratch("slow");
  sh(fmt::format("cp {} {}", build("burn.c"), program));
  const std::string dir = scratch("result");
  sh(fmt::format("LD_PRELOAD={} {}-o {} -- {} 2", build("faults/slow_files.c", "-shared -fPIC"),
                 collect_command(), dir, program));
  const Analysis top = analyze("top " + dir);
  CHECK_MESSAGE(top.verdict == "degraded", top.brief());
  CHECK(top.warns("files_slow"));
  CHECK(top.sum() - top.sum("[unsampled") > 1.8);
  CHECK(Stacks(dir + " --stacks exact").share({"main", "burn"}) > 0.9);
}

}  // namespace
}  // namespace candor::testing
