// Readable names from symbols.
#include <fmt/format.h>

#include "tests/support/scratch.h"
#include "viewer-core/symbols/demangle.h"
#include "viewer-core/symbols/function_names.h"

namespace candor::testing {
namespace {

TEST_CASE("a cold part has its function's name") {
  CHECK(without_cold_suffix("solve.cold") == "solve");
  CHECK(without_cold_suffix("solve.part.0.cold.12") == "solve.part.0");
  CHECK(without_cold_suffix("solve.colder") == "solve.colder");
  CHECK(functions_of({.name = "main.cold"}, false) == std::vector<std::string>{"main.cold"});
}

TEST_CASE("long names are demangled, and ones that would be endless are cut") {
  std::string arguments;
  for (int i = 0; i < 1000; ++i) arguments += fmt::format("7Tag{:04}", i);
  const std::string readable = demangle("_Z6evolveI" + arguments + "Evv");
  CHECK(readable.starts_with("void evolve<Tag0000, "));
  CHECK(readable.ends_with("Tag0999>()"));

  // Each parameter is `Pair<T, T>` of the one before it.
  std::string doubling = fmt::format("_Z1100{}4PairIiiE", std::string(1100, 'f'));
  for (const char previous : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    doubling += fmt::format("S_IS{0}_S{0}_E", previous);
  const std::string cut = demangle(doubling);
  CHECK_HAS(cut, "f(Pair<int, int>, Pair<Pair<int, int>, ");
  CHECK(cut.size() < 100'000);
}

}  // namespace
}  // namespace candor::testing
