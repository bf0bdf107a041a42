#include "viewer-core/ingest/result_files.h"

#include <fmt/format.h>

#include <filesystem>

#include "schemas/base/error.h"
#include "schemas/format/layout.h"
#include "viewer-core/ingest/archive.h"

namespace candor {
namespace {

class ResultFolder final : public ResultFiles {
 public:
  explicit ResultFolder(std::string folder) : folder_(std::move(folder)) {}

  std::vector<std::string> recordings() const override {
    if (!Fd::open(folder_, O_RDONLY | O_DIRECTORY))
      throw_system_error(fmt::format("cannot read the folder '{}'", folder_));
    std::vector<std::string> found;
    if (layout::holds_recording(folder_)) found.push_back(folder_);
    for (const std::string& name : list_folder(folder_)) {
      const std::string path = fmt::format("{}/{}", folder_, name);
      if (layout::numbered(name, layout::kRankPrefix) && layout::holds_recording(path)) found.push_back(path);
    }
    if (found.empty())
      throw Error(
          fmt::format("'{}' is not a Candor result: it has no {}. Record one with `collect -o DIR -- ./app`",
                      folder_, layout::kManifest));
    return found;
  }

  Fd open(const std::string& path) const override { return Fd::open_regular(path); }
  std::vector<std::string> list(const std::string& folder) const override { return list_folder(folder); }

  StoredNames names(const std::string& recording) const override {
    const std::string bytes = read(recording + "/" + layout::kNames, kMaxNamesFileBytes).value_or("");
    return {decode_names(bytes), bytes.size()};
  }

 private:
  std::string folder_;
};

}  // namespace

std::optional<std::string> ResultFiles::read(const std::string& path, size_t limit) const {
  const Fd file = open(path);
  return file ? std::optional(file.read_at(0, limit)) : std::nullopt;
}

bool is_archive(const std::string& result) {
  std::error_code missing;
  return std::filesystem::is_regular_file(result, missing);
}

std::shared_ptr<const ResultFiles> open_result(const std::string& result) {
  if (is_archive(result)) return open_archive(result);
  return std::make_shared<ResultFolder>(result);
}

std::string cache_folder(const std::string& result) {
  return is_archive(result) ? result + layout::kArchiveCacheSuffix : result;
}

}  // namespace candor
