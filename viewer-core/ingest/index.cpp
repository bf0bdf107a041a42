#include "viewer-core/ingest/index.h"

#include <fmt/format.h>
#include <unistd.h>

#include "schemas/base/interner.h"
#include "schemas/format/layout.h"
#include "viewer-core/ingest/index_file.h"
#include "viewer-core/ingest/result_files.h"

namespace candor {

uint64_t hash_of_every_file(const std::string& result) {
  const std::vector<std::string> folders = open_result(result)->recordings();
  if (is_archive(result)) return hash_file_status(result, 0);
  uint64_t hash = hash_file_status(result + "/" + layout::kPacked, 0);
  for (const std::string& folder : folders) {
    hash = hash_mix(hash, layout::is_being_written(folder + "/" + layout::kManifest));
    for (const char* name : {layout::kManifest, layout::kNames, layout::kPacked})
      hash = hash_file_status(folder + "/" + name, hash);
    const std::string raw = folder + "/" + layout::kRaw;
    for (const std::string& name : list_folder(raw))
      hash = hash_file_status(fmt::format("{}/{}", raw, name), hash);
  }
  return hash;
}

void delete_indexes(const std::string& result) {
  for (const char* name :
       {layout::kIndex, layout::kOtherIndex, layout::kSummary, layout::kOtherSummary, layout::kZoomIndex})
    unlink((cache_folder(result) + "/" + name).c_str());
}

Index open_index(const IndexSettings& settings) {
  const auto fill = [&](Database& database) { build_index(database, settings); };
  if (settings.results.size() > 1) return temporary_index(fill);
  const std::string& result = settings.results[0];
  const std::string stamp = fingerprint(hash_of_every_file(result), settings);
  const char* name = settings.are_usual() ? layout::kIndex : layout::kOtherIndex;
  return cached_index(cache_folder(result) + "/" + name, stamp, settings.rebuild, fill);
}

}  // namespace candor
