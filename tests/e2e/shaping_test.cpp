// Short names, the options that shape a report, the banner, and what a report may cost.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "schemas/base/text.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

constexpr size_t kMostMemory = 200'000'000;

std::string text_report(const std::string& arguments, int width = 200) {
  return sh(fmt::format("COLUMNS={} {}{}", width, analyze_command(), arguments));
}

size_t width_of(std::string_view line) {
  return std::ranges::count_if(line, [](char byte) { return (byte & 0xc0) != 0x80; });
}

TEST_CASE("text has short names that stay distinct and that --function takes") {
  const std::string dir = record("", build("code/containers.cpp", "-fno-inline", "g++")).dir;
  const std::string text = text_report("top --limit 0 " + dir, 500);
  CHECK(!contains(text, "std::allocator<char> >"));
  CHECK_HAS(text_report("top --limit 0 --full-names " + dir, 80), "std::allocator<char> >");
  CHECK_HAS(analyze("top " + dir).out, "std::allocator<char> >");

  // Each sort has one of these, and they differ only in their template arguments.
  std::set<std::string> partitions;
  for (const std::string_view line : split(text, '\n'))
    if (const size_t start = line.find("std::__unguarded_partition<"); start != line.npos)
      partitions.emplace(line.substr(start, line.find("  ", start) - start));
  REQUIRE_MESSAGE(partitions.size() == 2, text);
  for (const std::string& name : partitions) {
    CHECK(name.size() < 100);
    CHECK(analyze(fmt::format("top --function '{}' {}", name, dir)).rows.size() == 1);
  }
  CHECK(analyze("top --function std::__unguarded_partition " + dir).rows.size() == 2);

  const Outcome miss = run(analyze_command() + "callers --function cuont_words " + dir);
  CHECK(miss.status == 2);
  CHECK_HAS(miss.err, "count_words");

  for (const int width : {60, 80, 120})
    for (const std::string view : {"summary", "top", "tree", "callers", "loops", "asm"}) {
      const std::string report = text_report(view + " " + dir, width);
      for (const std::string_view line : split(report, '\n'))
        if (!line.starts_with("Next: ")) CHECK_MESSAGE(width_of(line) <= width, line);
    }
}

TEST_CASE("--depth, --min-share, --sort and --function shape a report") {
  const std::string dir = record("", build("code/solver.c", "-O3")).dir;
  const Analysis tree = analyze("tree --function main --depth 2 " + dir);
  CHECK(tree.sum("sweep", "total") > 0.25);
  for (const Row& row : tree.rows) CHECK(row.number("depth") < 2);

  CHECK(analyze("top --min-share 20% " + dir).rows.size() == 2);
  for (const Row& row : analyze("tree --min-share 20 " + dir).rows) CHECK(row.number("total") > 0.1);
  const std::vector<Row> by_total = analyze("top --sort total " + dir).rows;
  CHECK(std::ranges::is_sorted(by_total, std::greater(), [](const Row& row) { return row.number("total"); }));
  CHECK(by_total.at(0).number("total") > 0.55);

  const Analysis lines = analyze("top --function sweep --by line " + dir);
  CHECK(lines.first() == "solver.c:17");
  CHECK(lines.sum() == near(analyze("top " + dir).sum("sweep"), rounding));
  CHECK_HAS(run(analyze_command() + "top --depth 2 " + dir).err, "does not apply");
}

TEST_CASE("a build's time reads by program and by command line") {
  const std::string burn = build("burn.c");
  for (const std::string options : {"", "--sampler ptrace"}) {
    CAPTURE(options);
    const std::string dir =
        record(options, fmt::format("sh -c '{0} 0.2 a.c; {0} 0.4 b.c; {1}'", burn, build("stacks/plain.c")))
            .dir;
    const Analysis programs = analyze("top --by program " + dir);
    CHECK(programs.first() == "burn");
    CHECK(programs.rows.at(0).text("path") == burn);
    CHECK(programs.rows.at(0).number("self") == near(0.6, relative(0.1) + shortfall(unsampled(dir))));
    CHECK(programs.rows.at(1).text("name") == "plain");
    CHECK(analyze("top --by process " + dir).rows.at(0).text("command") == burn + " 0.4 b.c");
    CHECK_HAS(text_report("top --by process " + dir), "0.2 a.c");
  }
}

TEST_CASE("a warning has one line that says whether it touches the rows, and a truncation stays whole") {
  const std::string stripped = build("burn.c", "-s");
  const std::string dir =
      record("", fmt::format("sh -c '{} 0.3; {}'", stripped, build("stacks/plain.c"))).dir;
  const auto warning_in = [&](const std::string& view) {
    const std::string text = text_report(view + " " + dir, 100);
    CHECK(!contains(text, "Remedy"));
    const size_t start = text.find("symbols_missing: ");
    REQUIRE_MESSAGE(start != std::string::npos, text);
    return text.substr(start, text.find('\n', start) - start);
  };
  CHECK_HAS(warning_in("top"), "%");
  CHECK_HAS(warning_in("top"), "(touches these rows)");
  CHECK_HAS(warning_in("top --function leaf"), "(not in these rows)");
  CHECK_HAS(text_report("summary " + dir), "Remedy");
  CHECK_HAS(text_report("check " + dir), "Remedy");

  const std::string truncated = text_report("top " + stored_result("format-2-thinned-locks"));
  CHECK_HAS(truncated, "TRUNCATED");
  CHECK_HAS(truncated, "Remedy");
}

TEST_CASE("the callers of a chain of 5,000 functions cost what is printed") {
  const std::string program = build("code/chain.cpp", "-O0 -DLENGTH=5000 -ftemplate-depth=6000", "g++");
  const Outcome callers = run(analyze_command() + "callers " + record("--rate 4000", program).dir);
  CHECK_HAS(callers.out, "link<");
  CHECK(callers.peak_memory < kMostMemory);
}

TEST_CASE("a name that doubles 27 times is cut") {
  const std::string dir = record("", build("code/doubling.c")).dir;
  const Analysis top = analyze("top " + dir);
  CHECK(top.first().starts_with("void f<P<int, int>, P<P<int, int>, P<int, int> >"));
  CHECK(top.first().size() < 70'000);
  CHECK(top.peak_memory < kMostMemory);
  CHECK(top.cpu < 2);
  CHECK(text_report("top " + dir).size() < 10'000);
}

}  // namespace
}  // namespace candor::testing
