// The second file that `analyze pack` adds to a result: the machine code of the hot functions, and on request
// their source text.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/format/packed.h"

namespace candor {

inline constexpr size_t kMaxFunctionBytes = 4 * kMiB;
inline constexpr size_t kMaxPackedSourceBytes = 8 * kMiB;  // Of one file

/// The code of one symbol.
struct FunctionCode {
  uint64_t module = 0;   // Module::key()
  uint16_t machine = 0;  // As in the ELF header
  uint64_t start = 0;
  std::string bytes;
  /// The names of what it calls or jumps to outside itself, by the address of that code or of its slot.
  std::map<uint64_t, std::string> targets;
  FramesByAddress frames;  // Each entry holds up to the next.

  bool contains(uint64_t address) const { return address - start < bytes.size(); }
  /// Innermost first. Empty if unknown.
  std::span<const SourceFrame> frames_at(uint64_t address) const;
};

struct SourceText {
  std::string text;
  bool changed = false;  // Since the recording
};

struct PackedCode {
  std::vector<FunctionCode> functions;
  std::map<std::string, SourceText> sources;  // By path
};

std::string encode_packed_code(const PackedCode& code);
/// Leaves out what is damaged.
PackedCode decode_packed_code(std::string_view bytes);

}  // namespace candor
