// --my-code and --fold-system: whose time a library's is.
#include <fmt/format.h>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

double time_in(const Analysis& top, const std::string& part) {
  double time = 0;
  for (const Row& row : top.rows) time += contains(row.text("name"), part) ? row.number("self") : 0;
  return time;
}

void check_containers(const std::string& compiler) {
  const Recorded run = record("", build("code/containers.cpp", "", compiler), {User::ordinary});
  const Analysis mine = analyze("top --my-code " + run.dir);
  INFO(mine.out);
  const double sorting = run.printed("sort_doubles") + run.printed("sort_integers");
  const double missed = unsampled(run.dir);
  CHECK(time_in(mine, "sort_values<") > 0.95 * sorting - missed);
  CHECK(time_in(mine, "count_words") > 0.95 * run.printed("count_words") - missed);
  CHECK(time_in(mine, "operator()") > 0.95 * run.printed("lambda") - missed);
  CHECK(mine.sum("std::") < 0.01 * mine.sum());
  CHECK(mine.sum() == near(analyze("top " + run.dir).sum(), relative(1e-6)));
  CHECK_HAS(mine.facts.text("my_code"), "containers.cpp");
  CHECK_HAS(mine.facts.text("my_code"), "inferred");
  CHECK(analyze("top --my-code --by line " + run.dir).first() == "containers.cpp:16");

  const std::string summary = sh(analyze_command() + run.dir);
  CHECK_HAS(summary, "With --my-code");
  CHECK_HAS(summary, "containers.cpp:16");
  CHECK_HAS(summary, "main::{lambda at containers.cpp:41}");
}

TEST_CASE("--my-code charges std::sort and std::map to their callers, from GCC") { check_containers("g++"); }

TEST_CASE("--my-code charges std::sort and std::map to their callers, from Clang") {
  need_programs("clang++-19");
  check_containers("clang++-19");
}

TEST_CASE("patterns adjust --my-code, and one that matches nothing is refused") {
  const std::string dir = record("", build("code/containers.cpp", "", "g++")).dir;
  const Analysis only = analyze("top '--my-code=measure*' " + dir);
  CHECK(time_in(only, "measure<") > 0.95 * (only.sum() - only.sum("[unsampled")));
  const Analysis without = analyze("top --my-code=-count_words " + dir);
  CHECK(time_in(without, "count_words") == 0);
  CHECK(time_in(without, "sort_values<") > 0.5);
  const Analysis with = analyze("top --my-code=+stl_algo.h " + dir);
  CHECK(time_in(with, "std::__") > 0.3);
  CHECK(time_in(with, "count_words") > 0.25);

  const Outcome refused = run(analyze_command() + "top --my-code=solver/ " + dir);
  CHECK(refused.status == 2);
  CHECK_HAS(refused.err, "'solver/' matches nothing");
}

TEST_CASE("the summary has no table of my code where that has the time itself") {
  CHECK(!contains(sh(analyze_command() + record("", build("stacks/plain.c")).dir), "--my-code"));
}

TEST_CASE("folding keeps a packaged application whose work is in a system folder") {
  need_programs("xz");
  const std::string dir = record("", "sh -c 'head -c 3000000 /dev/urandom | xz >/dev/null'").dir;
  for (const std::string option : {"--fold-system", "--my-code"}) {
    const Analysis modules = analyze(fmt::format("top --by module --process xz {} {}", option, dir));
    CHECK_MESSAGE(modules.share("liblzma") > 0.9, modules.out);
  }
}

TEST_CASE("a project's own headers and specialisations are its code, and its third party's are not") {
  const std::string root = scratch_folder("project");
  const auto write_function = [&](const std::string& file, const std::string& name) {
    sh("mkdir -p " + folder_name(root + "/" + file));
    write_file(root + "/" + file,
               fmt::format("#include <work.h>\ninline void {}() {{ BURN(0.1); }}\n", name));
  };
  write_function("libs/core/include/core.h", "own_header");
  write_function("third_party/fast/fast.h", "third_party");
  write_function("install/include/installed.h", "installed");
  write_function("apps/main.cpp", "own_source");
  write_file(root + "/apps/main.cpp", contents(root + "/apps/main.cpp") + R"(
    #include <functional>
    #include "core.h"
    #include "fast.h"
    #include "installed.h"
    struct Key {};
    template <> struct std::hash<Key> { void operator()() { BURN(0.1); } };
    int main() { own_source(); own_header(); third_party(); installed(); std::hash<Key>()(); })");
  sh(
      fmt::format("g++ -O2 -g -I {1} -I {0}/libs/core/include -I {0}/third_party/fast -I {0}/install/include "
                  "{0}/apps/main.cpp -o {0}/app",
                  root, workload("")));

  const std::string dir = record("", root + "/app").dir;
  const Analysis mine = analyze("top --my-code " + dir);
  INFO(mine.out);
  for (const std::string name : {"own_source", "own_header", "std::hash"}) CHECK(mine.sum(name) > 0.08);
  CHECK(mine.sum("main") > 0.17);
  CHECK_HAS(sh(analyze_command() + "top --my-code --function third_party " + dir), "folds");
}

TEST_CASE("a program without lines is my code, even if its library has some") {
  const std::string library = build("stacks/plain.c", "-shared -fPIC -Dmain=work");
  const std::string program = scratch("program");
  write_file(program + ".c", "#include <work.h>\nint work(); int main(void) { BURN(0.2); work(); }");
  sh(fmt::format("gcc -O2 -I {0} {1}.c {2} -o {1}", workload(""), program, library));
  CHECK_HAS(analyze("top --my-code " + record("", program).dir).facts.text("my_code"), "program");
}

}  // namespace
}  // namespace candor::testing
