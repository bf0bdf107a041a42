// What is left out of a name, and what is not.
#include <random>

#include "tests/support/scratch.h"
#include "viewer-core/query/name_outline.h"
#include "viewer-core/report/terminal.h"

namespace candor::testing {
namespace {

TEST_CASE("an outline drops what is in brackets, but not an operator's own") {
  const std::pair<std::string, std::string> names[] = {
      {"void std::sort<Cell*, ByMass>(Cell*, Cell*, ByMass)", "std::sort<…>(…)"},
      {"std::vector<int, std::allocator<int> >::size() const", "std::vector<…>::size() const"},
      {"Grid<3>::operator()(int, int)", "Grid<…>::operator()(…)"},
      {"Grid<3>::operator<(Grid<3> const&)", "Grid<…>::operator<(…)"},
      {"Handle<Mesh>::operator->() const", "Handle<…>::operator->() const"},
      {"(anonymous namespace)::step(double) [clone .cold]", "step(…) [clone .cold]"},
      {"operator new(unsigned long)", "operator new(…)"},
      {"void cut<A<B, C<", "void cut<…>"},
  };
  for (const auto& entry : names) CHECK(NameOutline(entry.first).text() == entry.second);
  CHECK(bare_name(names[0].first) == "std::sort");
  CHECK(bare_name(names[1].first) == "std::vector::size");
}

TEST_CASE("an outline that is opened all the way is the name again") {
  const std::string name =
      "Solver<Grid<3, float>, std::pair<int, Cell (*)(int, char)>>::run(Grid<3, float>&, int)";
  NameOutline outline(name);
  while (outline.open(0)) {
  }
  CHECK(outline.text() == name);
}

TEST_CASE("any text has an outline, and opening it comes to an end") {
  constexpr const char* kPieces[] = {"<", ">", "(", ")", "{", "}", "[", "]", ",", " ", "a", "::", "operator"};
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string name;
    for (size_t count = random() % 16; count > 0; --count) name += kPieces[random() % std::size(kPieces)];
    CAPTURE(name);
    NameOutline outline(name);
    size_t openings = 0;
    while (openings <= 2 * name.size() && outline.open(0)) ++openings;
    REQUIRE(openings <= 2 * name.size());
    REQUIRE(bare_name(name).size() <= name.size());
  }
}

TEST_CASE("text is cut between tokens") {
  CHECK(whole_tokens_of("mesh::refine_cells", 12) == "mesh::");
  CHECK(whole_tokens_of("mesh::refine_cells", 5) == "mesh");
  CHECK(whole_tokens_of("größe größer", 9) == "größe ");
}

}  // namespace
}  // namespace candor::testing
