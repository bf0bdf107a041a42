// Quantities as people type and read them. The parsers throw an Error that shows what they accept.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schemas/base/clock.h"

namespace candor {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

/// `1G`, `1.5gb`, `64 KiB`, `4096`: bytes, in powers of 1024.
uint64_t parse_size(std::string_view text);
/// `1.5`, `1.5s`, `1500ms`, `2m`, `1h30m`. A bare number is seconds.
Nanos parse_duration(std::string_view text);
/// `1000`, `10k`, `2.5 kHz`, `1M`: in powers of 1000.
uint64_t parse_count(std::string_view text);
/// `5%` or `5`, both 0.05. A bare number below 1 could be a fraction or a percentage, and is refused.
double parse_share(std::string_view text);

std::string format_size(uint64_t bytes);
std::string format_duration(Nanos time);
std::string format_share(double share);

}  // namespace candor
