#include "schemas/base/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "schemas/base/error.h"
#include "schemas/base/text.h"

namespace candor {
namespace {

struct Unit {
  std::string_view spellings;  // Lower case, separated by spaces
  double factor;
};

constexpr Unit kSizeUnits[] = {{"b byte bytes", 1},
                               {"k kb kib", kKiB},
                               {"m mb mib", kMiB},
                               {"g gb gib", kGiB},
                               {"t tb tib", 1024.0 * kGiB}};
constexpr Unit kTimeUnits[] = {{"ns", 1},
                               {"us µs", kMicrosecond},
                               {"ms msec", kMillisecond},
                               {"s sec secs second seconds", kSecond},
                               {"m min mins minute minutes", 60.0 * kSecond},
                               {"h hr hrs hour hours", 3600.0 * kSecond},
                               {"d day days", 86400.0 * kSecond}};
constexpr Unit kCountUnits[] = {{"hz", 1}, {"k khz", 1e3}, {"m mhz", 1e6}, {"g", 1e9}};
constexpr Unit kShareUnits[] = {{"%", 0.01}};
constexpr double kLargest = 4e18;  // Fits a signed 64-bit number

/// Takes one number and its unit from the front of `text`. `bare` is the factor where no unit follows.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units, double bare) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  text.remove_prefix(end - text.data());
  const size_t length = std::min(text.find_first_of("0123456789"), text.size());
  std::string name(trim(text.substr(0, length)));
  text.remove_prefix(length);
  if (name.empty()) return bare > 0 && text.empty() ? std::optional(number * bare) : std::nullopt;
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (const Unit& unit : units)
    if (std::ranges::count(split(unit.spellings, ' '), name) > 0) return number * unit.factor;
  return std::nullopt;
}

[[noreturn]] void refuse(std::string_view text, std::string_view expected) {
  throw Error(fmt::format("'{}' is not {}", text, expected));
}

double parse_one(std::string_view text, std::span<const Unit> units, double bare, std::string_view expected) {
  std::string_view rest = trim(text);
  const auto value = take_quantity(rest, units, bare);
  if (!value || !rest.empty() || *value > kLargest) refuse(text, expected);
  return *value;
}

}  // namespace

uint64_t parse_size(std::string_view text) {
  return std::llround(parse_one(text, kSizeUnits, 1, "a size such as 500M, 1G or 1.5GiB"));
}

uint64_t parse_count(std::string_view text) {
  return std::llround(parse_one(text, kCountUnits, 1, "a number such as 1000 or 10k"));
}

Nanos parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  double total = 0;
  double bare = kSecond;
  do {
    const auto part = take_quantity(rest, kTimeUnits, bare);
    if (!part || total + *part > kLargest) refuse(text, "a time such as 1.5s, 500ms or 2m");
    total += *part;
    bare = 0;  // `1m30` could mean several things.
  } while (!rest.empty());
  return std::llround(total);
}

double parse_share(std::string_view text) {
  const double share = parse_one(text, kShareUnits, 0.01, "a percentage such as 5% or 0.1%");
  if (share > 0 && share < 0.01 && !trim(text).ends_with('%'))
    throw Error(fmt::format("'{0}' is ambiguous: write {0}% or {1:g}%", trim(text), share * 1e4));
  return share;
}

std::string format_size(uint64_t bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / kKiB;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (value < 1024) return fmt::format("{:.1f} {}", value, unit);
    value /= 1024;
  }
  return fmt::format("{:.1f} TiB", value);
}

std::string format_duration(Nanos time) {
  if (time != 0 && time < kSecond / 10) return fmt::format("{:.3g} ms", to_seconds(time) * 1000);
  return fmt::format("{:.2f} s", to_seconds(time));
}

std::string format_share(double share) {
  return share > 0 && share < 0.001 ? fmt::format("{:.2g}%", share * 100)
                                    : fmt::format("{:.1f}%", share * 100);
}

}  // namespace candor
