// Each process's resident size.
#include <fmt/format.h>

#include <algorithm>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

constexpr double kMebibyte = 1 << 20;
const Near kSmall = near(10 * kMebibyte, absolute(3 * kMebibyte));
const Near kLarge = near(74 * kMebibyte, absolute(3 * kMebibyte));

TEST_CASE("resident memory has its peak in the summary, and its course in the timeline and the export") {
  for (const std::string options : {"", "--sampler ptrace"}) {
    CAPTURE(options);
    const std::string dir = record(options, build("code/grow.c"), {User::ordinary}).dir;
    CHECK(analyze(dir).facts.number("peak_memory") == kLarge);
    CHECK_HAS(sh(analyze_command() + dir), "MiB resident");
    CHECK_HAS(sh(analyze_command() + "timeline " + dir), "Resident memory");
    CHECK_HAS(sh(analyze_command() + "export --format perfetto " + dir), "Resident memory");

    const Analysis course =
        analyze("sql " + dir + " 'SELECT resident, time_ns FROM memory WHERE resident > 0 ORDER BY time_ns'");
    REQUIRE(course.rows.size() >= 3);
    const auto is_at = [](const Near& size) {
      return [=](const Row& row) { return row.number("resident") == size; };
    };
    CHECK(std::ranges::find_if(course.rows, is_at(kSmall)) <
          std::ranges::find_if(course.rows, is_at(kLarge)));
    CHECK(course.rows.back().number("resident") == kSmall);
    const double after_shrinking = course.rows.back().number("time_ns") / 1e9 + 0.001;
    CHECK(analyze(fmt::format("--from {:.3f} {}", after_shrinking, dir)).facts.number("peak_memory") ==
          kSmall);
  }
}

TEST_CASE("the peak is that of the largest process") {
  const std::string dir =
      record("", fmt::format("sh -c '{} 0.2; {}'", build("burn.c"), build("code/grow.c"))).dir;
  CHECK_HAS(sh(analyze_command() + dir), "in the largest process, grow");
  CHECK(analyze("--process burn " + dir).facts.number("peak_memory") < 5 * kMebibyte);
}

TEST_CASE("a result without readings of memory says null, not zero") {
  CHECK(analyze(stored_result("format-1")).facts.text("peak_memory") == "null");
}

TEST_CASE("a peak just before the end is counted, and never given to another process") {
  const std::string program = build("code/grow.c");
  const std::string late = scratch("late");
  sh(fmt::format("cp {} {}", program, late));
  const std::string alone = record("", late + " at-the-end").dir;
  CHECK(analyze("--process late " + alone).facts.number("peak_memory") > 76 * kMebibyte);

  const std::string both = record("", fmt::format("sh -c '{}; {} at-the-end'", program, late)).dir;
  CHECK(analyze(both).facts.number("peak_memory") > 76 * kMebibyte);
  CHECK(!contains(sh(analyze_command() + both), "process, grow"));
  CHECK_HAS(sh(analyze_command() + "--process grow " + both), "at least");
}

}  // namespace
}  // namespace candor::testing
