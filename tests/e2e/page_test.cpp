// The page, in a real browser. The steps and their checks are in web/page.js.
#include <fmt/format.h>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

void browse(const std::string& scenario, const std::string& dir, const std::string& options = "") {
  need_programs("chromium");
  const std::string page = scratch("report.html");
  sh(fmt::format("{}html {} {} -o {}", analyze_command(), dir, options, page));
  const Outcome outcome =
      run(fmt::format("{}{} {} {}{}", node_script("page.js"), scenario, page, analyze_command(), dir));
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
  CHECK_HAS(outcome.out, "passed");
}

TEST_CASE("the page selects, searches and zooms, and agrees with top" * doctest::test_suite("alone")) {
  need_perf_events();
  need("test $(nproc) -ge 2", "it needs two cores");
  const std::string serial = "env OMP_NUM_THREADS=2 " + build_serial();
  const std::string baseline = record("", serial + " fixed").dir;
  browse("serial", record("--waits", serial).dir, "--baseline " + baseline);
}

TEST_CASE("the page of a damaged job says so, and agrees with top") {
  const std::string dir = generate(3, 2, 4000);
  sh(fmt::format("truncate -s -20 {}/rank-1/raw/*", dir));
  browse("job", dir);
}

TEST_CASE("names in the page stay text") {
  const std::string name = "</script><img src=x onerror=alert(1)>";
  const std::string program = scratch_folder("odd") + "/<img src=x onerror=alert(2)>";
  sh(fmt::format("objcopy --strip-debug --redefine-sym 'first={}' {} '{}'", name, build("duties.c"),
                 program));
  const std::string dir = record("", fmt::format("'{}' 0.5 0.1 '</title>{}'", program, name)).dir;
  browse("names", dir, "--baseline " + dir);
  CHECK_HAS(sh(analyze_command() + "top --format markdown " + dir), "\\</script\\>\\<img");
}

}  // namespace
}  // namespace candor::testing
