// Values as people type them, and bytes as terminals may see them.
#include "schemas/base/text.h"

#include "schemas/base/error.h"
#include "schemas/base/units.h"
#include "tests/support/near.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

TEST_CASE("sizes") {
  for (const char* text : {"1G", "1g", "1GB", "1GiB", "1 GB", " 1 gib ", "1024M", "1073741824"})
    CHECK(parse_size(text) == kGiB);
  CHECK(parse_size("1.5G") == kGiB + 512 * kMiB);
  for (const char* text : {"", "G", "-1G", "1X", "1,5G", "1G2", "nan", "inf", "1e30", "0x10"})
    CHECK_THROWS_AS(parse_size(text), Error);
}

TEST_CASE("durations") {
  for (const char* text : {"1.5", "1.5s", "1500ms", "1500 ms", "1s500ms", "0.025min"})
    CHECK(parse_duration(text) == 1500 * kMillisecond);
  CHECK(parse_duration("2m") == 120 * kSecond);
  CHECK(parse_duration("1h 30m") == 5400 * kSecond);
  for (const char* text : {"", "s", "-1", "1m30", "1 parsec", "1e30"})
    CHECK_THROWS_AS(parse_duration(text), Error);
}

TEST_CASE("counts and shares") {
  CHECK(parse_count("10k") == 10000);
  CHECK(parse_count("2.5 kHz") == 2500);
  CHECK(parse_share("0.1%") == near(0.001, rounding));
  CHECK(parse_share("5") == near(0.05, rounding));
  CHECK_THROWS_WITH(parse_share("0.05"), "'0.05' is ambiguous: write 0.05% or 5%");
}

TEST_CASE("printable text has no control character and no invalid byte") {
  CHECK(printable("a\nb\x1b[31m") == R"(a\nb\x1b[31m)");
  CHECK(printable("größe \"x\"") == "größe \"x\"");
  CHECK(printable("a\xff\xfe b\xc3") == R"(a\xff\xfe b\xc3)");
  CHECK_FALSE(contains(printable("\xc2\x9b"), "\x9b"));
  for (int first = 0; first < 256; ++first)
    for (const char second : {'\0', '\x1b', '"', '\\', '\n', '\xe2'})
      for (const char byte : printable(std::string{static_cast<char>(first), second, '\x1b'}))
        CHECK((byte >= ' ' && byte < 0x7f));
}

TEST_CASE("a long command keeps its source file before any other") {
  CHECK(shortened_command("cc -c a.c", 40) == "cc -c a.c");
  CHECK(shortened_command(
            "/usr/bin/g++ -MF deps/solver_main.d -include config.h -O2 -c src/solver_main.cpp -o x.o", 40) ==
        "g++ ... src/solver_main.cpp ... x.o");
  for (size_t limit = 8; limit < 60; ++limit)
    CHECK(shortened_command("/usr/bin/gfortran -x a.f90 -y lib/b.f90 c.o -z d.o -w include/e.mod -o f.exe",
                            limit)
              .size() <= limit);
}

}  // namespace
}  // namespace candor::testing
