// `asm` and `loops` against objdump and the compilers' own reports, for x86-64 and arm64.
#include <fmt/format.h>

#include <regex>
#include <set>

#include "schemas/base/text.h"
#include "tests/support/listing.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

struct Target {
  const char* architecture;
  const char* flags;
  double vector_bits;
};
constexpr Target kSse2{"x86_64", "-march=x86-64", 128};
constexpr Target kAvx2{"x86_64", "-march=haswell", 256};
constexpr Target kNeon{"aarch64", "-march=armv8-a", 128};

struct Compiled {
  std::string library;
  std::set<double> vectorised_lines;  // According to the compiler
};

/// `compiler` has the option that makes it report the loops which it has vectorised.
Compiled compile(const std::string& compiler, const std::string& source, const Target& target) {
  need_programs(
      fmt::format("{} {}-linux-gnu-ld", compiler.substr(0, compiler.find(' ')), target.architecture));
  Compiled compiled{scratch("pairs.so")};
  const std::string remarks =
      sh(fmt::format("{0} {1} -O3 -g -fPIC -c {2} -o {3}.o 2>&1 && {4}-linux-gnu-ld -shared {3}.o -o {3}",
                     compiler, target.flags, workload(source), compiled.library, target.architecture));
  const std::regex remark(R"(:(\d+):\d+: (optimized: loop vectorized|remark: vectorized loop))");
  for (std::sregex_iterator at(remarks.begin(), remarks.end(), remark), end; at != end; ++at)
    compiled.vectorised_lines.insert(std::stod((*at)[1]));
  return compiled;
}

void check_pairs(const std::string& compiler, const std::string& source, const Target& target) {
  INFO(fmt::format("{} {}", compiler, target.flags));
  const Compiled compiled = compile(compiler, source, target);
  const Analysis loops = analyze("loops " + sample_each_instruction(target.architecture, compiled.library));
  INFO(loops.out);

  std::set<double> packed_lines;
  std::map<std::string, double> widest;
  for (const Row& loop : loops.rows) {
    const std::string function = loop.text("name");
    const bool is_packed = loop.number("vector_share") > 0.5;
    widest[function] = std::max(widest[function], is_packed ? loop.number("vector_bits") : 0);
    // An outer loop holds the last, partial rounds of the one inside it.
    const bool is_outer = function.starts_with("stencil") && loop.number("depth") == 1;
    if (is_outer || !is_packed) continue;
    // A compiler may give the loop's own instructions the first line of its body.
    const double line = loop.number("line");
    packed_lines.insert(compiled.vectorised_lines.contains(line - 1) ? line - 1 : line);
    CHECK_MESSAGE(loop.number("vector_share") > 0.9, function);
  }
  CHECK(packed_lines == compiled.vectorised_lines);
  CHECK(widest.size() == 2 * compiled.vectorised_lines.size());
  CHECK(widest.size() >= 4);
  for (const auto& entry : widest)
    CHECK_MESSAGE(entry.second == (entry.first.ends_with("_free") ? target.vector_bits : 0), entry.first);
}

void check_gcc(const std::string& driver, const std::string& source, const Target& target) {
  check_pairs(fmt::format("{}-linux-gnu-{} -fopt-info-vec-optimized", target.architecture, driver), source,
              target);
}

void check_llvm(const std::string& driver, const std::string& source) {
  for (const Target& target : {kSse2, kAvx2, kNeon})
    check_pairs(fmt::format("{} --target={}-linux-gnu -Rpass=loop-vectorize", driver, target.architecture),
                source, target);
}

TEST_CASE("vectorised loops are those that GCC reports, at SSE2 and AVX2") {
  need_programs("x86_64-linux-gnu-g++ x86_64-linux-gnu-gfortran");
  for (const Target& target : {kSse2, kAvx2}) {
    check_gcc("g++", "code/pairs.cpp", target);
    check_gcc("gfortran", "code/pairs.f90", target);
  }
}

TEST_CASE("vectorised loops are those that GCC reports, at NEON") {
  need_programs("aarch64-linux-gnu-g++ aarch64-linux-gnu-gfortran");
  check_gcc("g++", "code/pairs.cpp", kNeon);
  check_gcc("gfortran", "code/pairs.f90", kNeon);
}

TEST_CASE("vectorised loops are those that Clang reports") { check_llvm("clang++-19", "code/pairs.cpp"); }

TEST_CASE("vectorised loops are those that Flang reports") { check_llvm("flang-new-19", "code/pairs.f90"); }

/// The mnemonic, the registers and any target: what remains where two tools only spell numbers differently.
std::string essentials(const std::string& text) {
  if (contains(text, "nop") || contains(text, "xchg   %ax,%ax")) return "nop";
  std::string code = text.substr(0, std::min(text.find("//"), text.find(" # ")));
  if (code.starts_with("b.cc")) code.replace(0, 4, "b.lo");  // Two names of one condition
  static const std::regex kPart(R"(^[\w.]+|%\w+|\b[xwvqdsz]\d+\b(?! <)|([0-9a-f]+) <)");
  std::string parts;
  for (std::sregex_iterator at(code.begin(), code.end(), kPart), end; at != end; ++at)
    parts += (*at)[(*at)[1].matched ? 1 : 0].str() + " ";
  return parts;
}

void check_against_objdump(const Target& target) {
  const std::string compiler = fmt::format("clang++-19 --target={}-linux-gnu", target.architecture);
  const std::string library = compile(compiler, "code/pairs.cpp", target).library;
  const std::string result = sample_each_instruction(target.architecture, library);
  std::map<std::string, std::map<double, std::string>> listed;
  for (const ListedInstruction& instruction : list_instructions(target.architecture, library))
    listed[instruction.function][static_cast<double>(instruction.address)] = essentials(instruction.text);
  REQUIRE(listed.size() == 6);

  for (auto& [function, expected] : listed) {
    const Analysis report = analyze(fmt::format("asm --function {} {}", function, result));
    while (expected.rbegin()->second == "nop") expected.erase(expected.rbegin()->first);  // Padding
    CHECK(report.rows.size() == expected.size());
    for (const Row& row : report.rows) {
      std::string text = row.text("text");
      if (text.ends_with('>')) text.erase(text.find(" 0x") + 1, 2);
      CHECK(essentials(text) == expected[row.number("address")]);
      CHECK(row.number("self") == near(0.001, rounding));
    }
  }
}

TEST_CASE("asm agrees with objdump on x86-64") { check_against_objdump(kAvx2); }

TEST_CASE("asm agrees with objdump on arm64") { check_against_objdump(kNeon); }

}  // namespace
}  // namespace candor::testing
