// `asm` and `loops` on real recordings, also after the binary has changed or gone.
#include <fmt/format.h>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

constexpr double kOuterLine = 10;
constexpr double kPackedLine = 11;
constexpr double kScalarLine = 17;

Row hottest_at(const Analysis& report, double line) {
  Row hottest{{{"self", "-1"}}};
  for (const Row& row : report.rows)
    if (row.number("line") == line && row.number("self") > hottest.number("self")) hottest = row;
  REQUIRE_MESSAGE(hottest.number("self") >= 0, report.out);
  return hottest;
}

TEST_CASE("asm's rows add up to the function, among its lines, with jumps and calls named") {
  const std::string dir = record("", build("code/solver.c", "-O3"), {User::ordinary}).dir;
  const Analysis top = analyze("top --no-inline " + dir);
  for (const std::string function : {"scale", "sweep", "main"})
    CHECK(analyze(fmt::format("asm --function {} {}", function, dir)).sum() ==
          near(top.sum(function), rounding));

  const std::string text = sh(analyze_command() + "asm --function sweep " + dir);
  CHECK_HAS(text, "solver.c:17  for (int i = 1;");
  CHECK_HAS(text, " <+0x");
  CHECK(text.find("Skid") != std::string::npos);
  CHECK(text.find("Skid") == text.rfind("Skid"));
  const Analysis caller = analyze("asm --function main " + dir);
  CHECK_HAS(caller.out, "<sweep>");
  CHECK_HAS(caller.out, "<printf@plt>");
  CHECK(caller.sum("", "total") == near(top.sum("main", "total"), rounding));
}

TEST_CASE("loops have their nesting, lines and time, and the hot scalar one is pointed out") {
  const std::string dir = record("", build("code/solver.c", "-O3"), {User::ordinary}).dir;
  const Analysis loops = analyze("loops " + dir);
  const Row outer = hottest_at(loops, kOuterLine);
  const Row packed = hottest_at(loops, kPackedLine);
  const Row scalar = hottest_at(loops, kScalarLine);
  CHECK(packed.text("parent") == outer.text("id"));
  CHECK(packed.number("depth") == 2);
  CHECK(outer.number("total") == near(outer.number("self") + packed.number("total"), rounding));
  CHECK(packed.number("self") > 0.25);
  CHECK(scalar.number("self") > 0.25);
  CHECK(packed.number("vector_share") == 1);
  CHECK(packed.number("vector_bits") == 128);
  CHECK(scalar.number("vector_share") == 0);

  const std::string text = sh("COLUMNS=500 " + analyze_command() + "loops " + dir);
  CHECK_HAS(text, "Not vectorised: solver.c:17 in sweep. ");
  CHECK_HAS(text, "-fopt-info-vec-missed");
  const bool has_wider = loops.facts.number("cpu_vector_bits") > 128;
  CHECK(contains(text, "Narrow vectors: 128 bits at solver.c:11 in scale") == has_wider);
  if (contains(contents("/proc/cpuinfo"), " avx2 ")) CHECK(has_wider);
}

TEST_CASE("a binary that has changed or gone is refused, unless its code was packed") {
  for (const std::string build_id : {"sha1", "none"}) {
    CAPTURE(build_id);
    const std::string source = scratch("solver.c");
    const std::string program = scratch("solver");
    write_file(source, contents(workload("code/solver.c")));
    const auto compile = [&](const std::string& level) {
      sh(fmt::format("gcc {} -g -Wl,--build-id={} -I {} {} -o {}", level, build_id, workload(""), source,
                     program));
    };
    compile("-O3");
    const std::string plain = record("", program).dir;
    const std::string packed = scratch("packed");
    const std::string with_source = scratch("with_source");
    sh(fmt::format("cp -r {1} {2} && cp -r {1} {3} && {0} pack {2} && {0} pack --with-source {3}",
                   analyze_command(), plain, packed, with_source));
    const std::string views[] = {"asm --function sweep ", "loops "};
    const std::string before[] = {analyze(views[0] + plain).facts.text("rows"),
                                  analyze(views[1] + plain).facts.text("rows")};

    const auto check_views = [&](const std::string& refusal) {
      for (size_t i = 0; i < std::size(views); ++i) {
        const Outcome refused = run(analyze_command() + views[i] + plain);
        CHECK(refused.status == 2);
        CHECK_HAS(refused.err, refusal);
        CHECK(analyze(views[i] + "--rebuild " + packed).facts.text("rows") == before[i]);
      }
    };
    compile("-O1");
    check_views("has changed since the recording");
    sh(fmt::format("rm {} {}", program, source));
    check_views("is gone");
    for (const std::string view : {"asm", "source"}) {
      const std::string command = analyze_command() + view + " --function sweep ";
      CHECK_HAS(sh("COLUMNS=200 " + command + with_source), "/* scalar */");
      CHECK(!contains(sh("COLUMNS=200 " + command + packed), "/* scalar */"));
    }
  }
}

TEST_CASE("the stored code, source and memory of format version 2 open whole") {
  const std::string dir = stored_result("format-2-code");
  CHECK(hottest_at(analyze("loops " + dir), kPackedLine).number("vector_bits") == 128);
  CHECK_HAS(sh(analyze_command() + "asm --function scale " + dir), "mulpd");
  CHECK_HAS(sh(analyze_command() + "source --function sweep " + dir), "y[i - 1]");
  CHECK(analyze("top --by process " + dir).rows.at(0).text("command") == "./solver");
  CHECK(analyze("sql " + dir + " 'SELECT max(resident) AS bytes FROM memory'").rows.at(0).number("bytes") >
        1e6);
}

TEST_CASE("loops gives no advice on a loop whose time is in what it calls") {
  const std::string dir = record("", build("code/solver.c", "-O3")).dir;
  const std::string text = sh(analyze_command() + "loops --my-code=-scale,-sweep " + dir);
  CHECK_HAS(text, "solver.c:24");
  CHECK(!contains(text, "Not vectorised"));
}

TEST_CASE("loops --function has the loops of an inlined function, and those of its OpenMP constructs") {
  const std::string inlined =
      record("", build("stacks/plain.c", "-Dnoinline=always_inline -Wno-attributes")).dir;
  const Analysis leaf = analyze("loops --function leaf " + inlined);
  CHECK(leaf.sum("leaf") > 0.2);
  CHECK(leaf.sum("leaf") == leaf.sum());

  const Analysis solve = analyze("loops --function solve " + record("", build_serial()).dir);
  CHECK_MESSAGE(solve.sum() > 0.3, solve.out);
}

}  // namespace
}  // namespace candor::testing
