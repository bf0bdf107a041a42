#include "viewer-core/ingest/index.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <random>

#include "schemas/format/layout.h"
#include "viewer-core/ingest/recording.h"
#include "viewer-core/store/schema.h"

namespace candor {
namespace {

std::vector<std::string> all_recordings(const IndexSettings& settings) {
  std::vector<std::string> folders;
  for (const std::string& result : settings.results)
    for (std::string& folder : find_recordings(result)) folders.push_back(std::move(folder));
  return folders;
}

/// Changes whenever a file that the index depends on does. The change time cannot be set back.
std::string fingerprint(const std::vector<std::string>& folders, const IndexSettings& settings) {
  uint64_t hash = kIndexVersion;
  const auto add_file = [&](const std::string& folder, const std::string& name) {
    struct stat status{};
    if (stat(fmt::format("{}/{}", folder, name).c_str(), &status) != 0) return;
    hash = hash_bytes(fmt::format("{} {} {} {} {}", name, status.st_ino, status.st_size,
                                  to_nanos(status.st_mtim), to_nanos(status.st_ctim)),
                      hash);
  };
  for (const std::string& folder : folders) {
    hash = hash_mix(hash, layout::is_being_written(folder + "/" + layout::kManifest));
    for (const char* name : {layout::kManifest, layout::kNames, layout::kPacked}) add_file(folder, name);
    const std::string raw = folder + "/" + layout::kRaw;
    for (const std::string& name : list_folder(raw)) add_file(raw, name);
  }
  for (const std::string& result : settings.results) add_file(result, layout::kPacked);
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  hash = hash_mix(hash, settings.join);
  hash = hash_mix(hash, settings.fold_interpreter);
  for (const std::string& pattern : settings.spin_patterns) hash = hash_bytes(pattern, hash);
  return fmt::format("{} {:x} {} {} {}", CANDOR_VERSION, hash, settings.search.sysroot,
                     fmt::join(settings.search.folders, ":"), servers ? servers : "");
}

std::optional<Database> open_if_current(const std::string& path, const std::string& wanted) {
  if (!Fd::open_regular(path)) return std::nullopt;
  try {
    Database database = Database::open_read_only(path);
    Statement stored = database.prepare("SELECT value FROM meta WHERE key = 'fingerprint'");
    if (stored.step() && stored.text(0) == wanted) return database;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// A file that is deleted unless it is renamed first. It is locked, so that one left by a killed process
/// can be told from one in use.
class Unfinished {
 public:
  explicit Unfinished(const std::string& folder) {
    const std::string prefix = fmt::format("{}.{}.tmp-", layout::kIndex, geteuid());
    for (const std::string& name : list_folder(folder)) {
      const std::string path = fmt::format("{}/{}", folder, name);
      // An empty one may be about to be locked.
      if (name.starts_with(prefix) && Fd::open_regular(path).size() > 0 && !layout::is_being_written(path))
        unlink(path.c_str());
    }
    path_ = fmt::format("{}/{}{:x}", folder, prefix, std::random_device()());
    file_ = Fd::open(path_, O_RDWR | O_CREAT | O_EXCL);
    if (!file_ || !layout::lock_for_writing(file_))
      throw CannotWriteIndex(fmt::format("cannot write an index in '{}': {}", folder, std::strerror(errno)));
  }
  ~Unfinished() { unlink(path_.c_str()); }
  Unfinished(const Unfinished&) = delete;
  Unfinished& operator=(const Unfinished&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Fd file_;
};

Database build_in(const Unfinished& file, const IndexSettings& settings, const std::string& stamp) {
  {
    Database database = Database::create(file.path());
    database.execute("BEGIN");
    build_index(database, settings);
    RowInsert(database, "meta").add({{"key", "fingerprint"}, {"value", stamp}});
    database.execute("COMMIT");
  }
  return Database::open_read_only(file.path());
}

}  // namespace

std::optional<Database> current_index(const std::string& folder, const IndexSettings& settings) {
  const std::string path = folder + "/" + layout::kIndex;
  if (settings.rebuild || !path_exists(path)) return std::nullopt;
  return open_if_current(path, fingerprint({folder}, {{folder}, settings.search}));
}

size_t index_share(const IndexSettings& settings, size_t share, size_t sharers) {
  const std::vector<std::string> folders = all_recordings(settings);
  size_t done = 0;
  for (size_t i = share; i < folders.size(); i += sharers, ++done)
    if (open_index({{folders[i]}, settings.search, settings.rebuild}).path.empty())
      throw Error(fmt::format("cannot keep an index in '{}'", folders[i]));
  return done;
}

Index open_index(const IndexSettings& settings) {
  const std::vector<std::string> folders = all_recordings(settings);
  const std::string stamp = fingerprint(folders, settings);

  if (settings.results.size() == 1) {
    const bool is_usual = settings.join && settings.fold_interpreter && settings.spin_patterns.empty();
    const std::string path = settings.results[0] + "/" + (is_usual ? layout::kIndex : layout::kOtherIndex);
    if (!settings.rebuild)
      if (auto current = open_if_current(path, stamp)) return {std::move(*current), path, true};
    try {
      const Unfinished file(settings.results[0]);
      Database database = build_in(file, settings, stamp);
      return {std::move(database), rename(file.path().c_str(), path.c_str()) == 0 ? path : ""};
    } catch (const CannotWriteIndex&) {  // NOLINT(bugprone-empty-catch): a temporary index will do.
    }
  }
  return {build_in(Unfinished(std::filesystem::temp_directory_path()), settings, stamp)};
}

}  // namespace candor
