// Libraries that are mapped straight from a zip file, as Android does with an APK's. They are stored without
// compression, and named `base.apk!/lib/arm64-v8a/libgame.so`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schemas/base/file.h"

namespace candor {

inline constexpr std::string_view kZipSeparator = "!/";

struct ZipMember {
  std::string name;
  uint64_t offset = 0;  // Of its bytes in the archive
  uint64_t size = 0;
};

bool is_zip_path(std::string_view path);

/// The uncompressed members whose names end in `.so`. None for any other file, or for one in Zip64 format.
std::vector<ZipMember> libraries_in_zip(const Fd& archive);

/// A file that holds the member's bytes. False if it has over 512 MiB.
Fd copy_member(const Fd& archive, const ZipMember& member);

/// Like Fd::open_regular, but `path` may name a library in an archive.
Fd open_file_or_member(const std::string& path);

}  // namespace candor
