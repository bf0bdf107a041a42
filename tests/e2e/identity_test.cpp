// A function is its scope and its place of definition, and a file is the one that was recorded.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

/// The names of the rows that have a real part of the time.
std::vector<std::string> kernels(const std::string& dir) {
  std::vector<std::string> names;
  for (const Row& row : analyze("top " + dir).rows)
    if (row.number("share") > 0.07) names.push_back(row.text("name"));
  std::ranges::sort(names);
  return names;
}

TEST_CASE("inlined functions with one bare name stay apart, with gcc") {
  const std::vector<std::string> expected = {"(anonymous namespace)::Reader::run",
                                             "(anonymous namespace)::Solver::relax [line 23]",
                                             "(anonymous namespace)::Solver::relax [line 24]",
                                             "(anonymous namespace)::Solver::run",
                                             "advect()::{lambda at 12:12}::operator()",
                                             "advect()::{lambda at 13:12}::operator()",
                                             "twice(double)"};
  for (const std::string flags : {"", "-flto", "-gdwarf-4 -fdebug-types-section"}) {
    const std::string dir = record("", build("stacks/scopes.cpp", flags, "g++")).dir;
    const std::vector<std::string> names = kernels(dir);
    CHECK_MESSAGE(names == expected, flags, ": ", fmt::format("{}", fmt::join(names, "; ")));
    CHECK(analyze("callers --function relax " + dir).status == 0);
  }
}

TEST_CASE("inlined functions with one bare name stay apart, with clang") {
  need_programs("clang++-19");
  CHECK(kernels(record("", build("stacks/scopes.cpp", "", "clang++-19")).dir).size() == 7);
}

TEST_CASE("Fortran's internal procedures have their hosts' names") {
  for (const std::string flags : {"", "-fno-inline"})
    CHECK(kernels(record("", build("stacks/internal.f90", flags, "gfortran")).dir) ==
          std::vector<std::string>{"ice_::helper", "ocean_::helper"});
}

TEST_CASE("a function's cold part belongs to it") {
  for (const auto& [compiler, flags] : {std::pair{"gcc", ""}, {"gcc", "-g0"}, {"g++", ""}}) {
    const std::string program =
        build("stacks/cold.c", std::string("-freorder-blocks-and-partition ") + flags, compiler);
    need("nm " + program + " | grep -q cold$", "the compiler made no cold part");
    const Analysis top = analyze("top " + record("", program).dir);
    // Its total also has the interrupts that it suffered.
    CHECK_MESSAGE(top.rows.at(0).number("total") > 0.9 * top.sum(), top.out);
    CHECK(top.first().starts_with("solve"));
    CHECK(top.rows.at(0).number("self") == top.sum("solve"));
  }
}

void check_folded(const std::string& compiler, const std::string& flags) {
  CAPTURE(flags);
  const std::string program = build("stacks/folded.cpp", flags, compiler);
  const std::string dir = record("", program).dir;
  const auto check = [&] {
    const Analysis top = analyze("top " + dir);
    CHECK_HAS(top.first(), "unused_twin");
    CHECK_HAS(" " + top.first(), " used_twin");
    CHECK_HAS(top.message("shared_code"), top.first());
    CHECK(top.warns("shared_code"));
  };
  check();
  sh(fmt::format("{0}pack {1} && rm {1}/index.sqlite {2}", analyze_command(), dir, program));
  check();
}

TEST_CASE("functions that gcc or gold folded are all named") {
  check_folded("g++", "-fipa-icf");
  need_programs("ld.gold");
  check_folded("g++", "-fno-ipa-icf -ffunction-sections -fuse-ld=gold -Wl,--icf=all");
}

TEST_CASE("functions that lld folded are all named") {
  need_programs("clang++-19 ld.lld-19");
  check_folded("clang++-19", "-ffunction-sections -fuse-ld=lld -Wl,--icf=all");
}

TEST_CASE("functions that mold folded are all named") {
  need_programs("mold");
  check_folded("g++", "-fno-ipa-icf -ffunction-sections -fuse-ld=mold -Wl,--icf=all");
}

TEST_CASE("a later build with the same build id gives no names") {
  const std::string id = "-Wl,--build-id=0x11223344";
  // The first has the same code under other names, and the second other code under the same.
  for (const std::string change : {" -DLEAF=impostor", " -fstack-protector-all"}) {
    const std::string program = build("stacks/plain.c", id);
    const std::string dir = record("", program).dir;
    const std::string original = scratch_folder("original");
    sh(fmt::format("cp {0} {1} && cp {2} {0}", program, original, build("stacks/plain.c", id + change)));
    const Analysis top = analyze("top " + dir);
    CHECK(top.first() == "leaf");
    CHECK(top.warns("debug_info_gone"));
    CHECK_FALSE(analyze("top " + dir + " --symbol-path " + original).warns("debug_info_gone"));
  }
}

TEST_CASE("an unstripped copy serves a stripped binary") {
  const std::string program = build("stacks/plain.c", "-Wl,--build-id");
  const std::string unstripped = scratch_folder("unstripped");
  sh(fmt::format("cp {0} {1} && strip {0}", program, unstripped));
  CHECK(analyze("top --by line --symbol-path " + unstripped + " " + record("", program).dir).first() ==
        "plain.c:8");
}

TEST_CASE("an ifunc's resolver is no other function, and no sign of another build") {
  const std::string program = build("stacks/resolver.c", "-Wl,--build-id -rdynamic");
  const std::string unstripped = scratch_folder("unstripped");
  sh(fmt::format("cp {0} {1} && strip {0}", program, unstripped));
  const std::string dir = record("", program).dir + " --symbol-path " + unstripped;
  const Analysis lines = analyze("top --by line " + dir);
  CHECK_MESSAGE(lines.first().starts_with("resolver.c:"), lines.out);
  CHECK_FALSE(lines.warns("shared_code"));
}

TEST_CASE("source says when it passes over the hottest function") {
  const std::string dir =
      record("", fmt::format("sh -c '{0} plain {1}; {0} plain {1}; {2}'", build("stacks/vanishing.c"),
                             build_library("leaf", "-g0"), build("stacks/cold.c")))
          .dir;
  const std::string text = sh(analyze_command() + "source " + dir);
  CHECK_HAS(text, "The hottest function is leaf in ");
  CHECK_HAS(text, "solve");
}

}  // namespace
}  // namespace candor::testing
