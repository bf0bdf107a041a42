// The file that `analyze pack` adds to a result: lines and inlined frames for every sampled address.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schemas/base/units.h"

namespace candor {

struct SourceFrame {
  std::string function;     // Readable
  std::string declared_in;  // Tells apart functions of one name
  std::string file;
  uint32_t line = 0;
  bool inlined = false;      // Into the next frame
  bool named = true;         // False where `function` is made from the module's name
  bool shared = false;       // Several functions have this code, and `function` names them all.
  uint32_t lambda_line = 0;  // Where `function` begins, if it is a lambda or in Python

  bool operator==(const SourceFrame&) const = default;
};

/// The frames at each address, innermost first.
using FramesByAddress = std::map<uint64_t, std::vector<SourceFrame>>;
/// By Module::key().
using PackedFrames = std::unordered_map<uint64_t, FramesByAddress>;

inline constexpr size_t kMaxPackedFileBytes = 256 * kMiB;

std::string encode_packed(const PackedFrames& modules);
/// Leaves out what is damaged, which then comes from the binaries or is reported as gone.
PackedFrames decode_packed(std::string_view bytes);

}  // namespace candor
