// Measures, cuts and wraps text for a terminal.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "viewer-core/report/report.h"

namespace candor {

inline constexpr size_t kProseWidth = 110;
inline constexpr std::string_view kBold = "1";

/// In terminal columns.
size_t width_of(std::string_view text);
/// The longest start of `text` that fits `width`, and at least one character.
std::string head_of(std::string_view text, size_t width);
/// The same, but it ends between two tokens, unless the first alone is too wide.
std::string whole_tokens_of(std::string_view text, size_t width);
std::string painted(std::string_view text, std::string_view colour, const TextStyle& style);
/// Prints `lead` and then `bytes`, wrapped, with later lines indented.
void print_wrapped(std::string_view lead, std::string_view bytes, const TextStyle& style, std::FILE* out,
                   std::string_view colour = "");

}  // namespace candor
