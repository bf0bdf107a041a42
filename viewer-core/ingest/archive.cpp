#include "viewer-core/ingest/archive.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "schemas/base/interner.h"
#include "schemas/format/chunk.h"
#include "schemas/format/layout.h"
#include "viewer-core/store/database.h"

namespace candor {
namespace {

constexpr int64_t kArchiveId = 0x434e4452;  // CNDR
constexpr int64_t kArchiveVersion = 1;
constexpr std::string_view kSqliteMagic = "SQLite format 3";
// One byte more than a chunk may have, so that a file that is too large still counts as damaged.
constexpr size_t kLargestMember = kMaxChunkBytes + 1;

constexpr const char* kArchiveTables = R"(
CREATE TABLE files (folder TEXT, name TEXT, bytes BLOB, UNIQUE (folder, name));
CREATE TABLE symbols (id INTEGER PRIMARY KEY, module INT, start INT, size INT, name BLOB);
CREATE TABLE recordings (folder TEXT UNIQUE, symbols BLOB, checksum INT, names_bytes INT, names_damaged INT);
)";

struct ModuleSymbol {
  uint64_t module = 0;
  Symbol symbol;

  /// Stored in archives, so it must never change.
  uint64_t key() const {
    return hash_bytes(fmt::format("{} {} {} {}", module, symbol.start, symbol.size, symbol.name));
  }
  bool operator==(const ModuleSymbol&) const = default;
};

class Archive final : public ResultFiles {
 public:
  Archive(std::string path, Database database) : path_(std::move(path)), database_(std::move(database)) {}

  std::vector<std::string> recordings() const override {
    std::vector<std::string> folders;
    try {
      for (Statement row = database_.prepare("SELECT folder FROM recordings ORDER BY rowid"); row.step();)
        folders.push_back(path_ + row.text(0));
    } catch (const Error&) {
      folders.clear();
    }
    if (folders.empty()) throw Error(fmt::format("'{}' is damaged or cut short: copy it again", path_));
    return folders;
  }

  // What damage makes unreadable is missing, which the check against the manifest then reports.
  Fd open(const std::string& path) const override {
    try {
      Statement row = database_.prepare("SELECT bytes FROM files WHERE folder = :folder AND name = :name");
      row.with({{":folder", inside(folder_name(path))}, {":name", base_name(path)}});
      if (row.step()) return Fd::holding(row.bytes(0));
      errno = ENOENT;
    } catch (const DamagedIndex&) {
      errno = EIO;
    }
    return {};
  }

  std::vector<std::string> list(const std::string& folder) const override try {
    std::vector<std::string> names;
    Statement row = database_.prepare("SELECT name FROM files WHERE folder = :folder ORDER BY name");
    for (row.with({{":folder", inside(folder)}}); row.step();) names.push_back(row.text(0));
    return names;
  } catch (const DamagedIndex&) {
    return {};
  }

  StoredNames names(const std::string& recording) const override try {
    if (symbols_.empty()) symbols_ = read_symbols();
    Statement row = database_.prepare(
        "SELECT symbols, checksum, names_bytes, names_damaged FROM recordings WHERE folder = :folder");
    if (!row.with({{":folder", inside(recording)}}).step()) throw DamagedIndex("a recording has no row");
    StoredNames stored{{.damaged = row.integer(3) != 0}, static_cast<uint64_t>(row.integer(2))};
    uint64_t checksum = 0;
    uint32_t id = 0;
    for (std::string_view ids = row.bytes(0); ids.size() >= sizeof id; ids.remove_prefix(sizeof id)) {
      std::memcpy(&id, ids.data(), sizeof id);
      const ModuleSymbol& entry = symbols_[checked_id(id, symbols_.size())];
      stored.names.by_module[entry.module].push_back(entry.symbol);
      checksum += entry.key();
    }
    if (checksum != static_cast<uint64_t>(row.integer(1))) throw DamagedIndex("names fail their checksum");
    return stored;
  } catch (const DamagedIndex&) {
    return {{.damaged = true}, 1};
  }

 private:
  std::string inside(const std::string& path) const { return path.substr(path_.size()); }

  std::vector<ModuleSymbol> read_symbols() const {
    std::vector<ModuleSymbol> symbols(1);
    Statement row = database_.prepare("SELECT module, start, size, name FROM symbols ORDER BY id");
    const auto number = [&](int column) { return static_cast<uint64_t>(row.integer(column)); };
    while (row.step()) symbols.push_back({number(0), {number(1), number(2), row.text(3)}});
    return symbols;
  }

  std::string path_;
  Database database_;
  mutable std::vector<ModuleSymbol> symbols_;  // By id; read when first needed
};

class ArchiveWriter {
 public:
  ArchiveWriter(const std::string& path, std::string result)
      : result_(std::move(result)), source_(open_result(result_)), database_(Database::create(path)) {
    database_.execute(
        fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kArchiveId, kArchiveVersion));
    database_.execute("BEGIN");
    database_.execute(kArchiveTables);
  }

  void write(const std::map<std::string, std::string>& more_files) {
    for (const std::string& folder : source_->recordings()) add_recording(folder);
    for (const auto& [name, bytes] : more_files) add_file(result_, name, bytes);
    RowInsert symbols(database_, "symbols");
    for (const auto& [module, symbol] : std::span(symbols_.values()).subspan(1))
      symbols.add(
          {{"module", module}, {"start", symbol.start}, {"size", symbol.size}, {"name", Blob{symbol.name}}});
    database_.execute("COMMIT");
  }

 private:
  void add_file(const std::string& folder, const std::string& name, std::string_view bytes) {
    files_.add({{"folder", folder.substr(result_.size())}, {"name", name}, {"bytes", Blob{bytes}}});
  }

  void copy_file(const std::string& folder, const std::string& name) {
    const std::string path = fmt::format("{}/{}", folder, name);
    const Fd file = source_->open(path);
    if (!file && errno == ENOENT) return;
    const std::string bytes = file.read_at(0, kLargestMember);
    if (!file || bytes.size() < std::min<uint64_t>(file.size(), kLargestMember))
      throw_system_error(fmt::format("cannot read '{}'", path));
    add_file(folder, name, bytes);
  }

  void add_recording(const std::string& folder) {
    if (layout::is_being_written(folder + "/" + layout::kManifest))
      throw Error(fmt::format("'{}' is still being recorded: pack it when the run has ended", folder));
    for (const char* name : {layout::kManifest, layout::kLog}) copy_file(folder, name);
    const std::string raw = folder + "/" + layout::kRaw;
    for (const std::string& name : source_->list(raw)) copy_file(raw, name);

    const StoredNames stored = source_->names(folder);
    std::vector<uint32_t> ids;
    uint64_t checksum = 0;
    for (const auto& [module, symbols] : stored.names.by_module) {
      for (const Symbol& symbol : symbols) {
        ids.push_back(symbols_.intern({module, symbol}));
        checksum += symbols_[ids.back()].key();
      }
    }
    const Blob id_bytes{{reinterpret_cast<const char*>(ids.data()), ids.size() * sizeof ids[0]}};
    recordings_.add({{"folder", folder.substr(result_.size())},
                     {"symbols", id_bytes},
                     {"checksum", checksum},
                     {"names_bytes", stored.file_bytes},
                     {"names_damaged", stored.names.damaged}});
  }

  std::string result_;
  std::shared_ptr<const ResultFiles> source_;
  Database database_;
  RowInsert files_{database_, "files"};
  RowInsert recordings_{database_, "recordings"};
  Interner<ModuleSymbol> symbols_;
};

/// Nothing for a file of another kind. Throws DamagedIndex.
std::optional<Database> open_if_archive(const std::string& path) {
  if (read_file(path, kSqliteMagic.size()) != kSqliteMagic) return std::nullopt;
  Database database = Database::open_read_only(path);
  if (database.integer("PRAGMA application_id") != kArchiveId) return std::nullopt;
  return database;
}

void refuse_unsafe_target(const std::string& result, const std::string& path) {
  const std::string inside = std::filesystem::weakly_canonical(result).string() + "/";
  if (std::filesystem::weakly_canonical(std::filesystem::absolute(path)).string().starts_with(inside))
    throw Error(fmt::format("--into: '{}' is inside the result, and would be deleted with it", path));
  try {
    if (!path_exists(path) || open_if_archive(path)) return;
  } catch (const DamagedIndex&) {  // NOLINT(bugprone-empty-catch): it is refused like any other file.
  }
  throw Error(fmt::format("--into: '{}' exists, and is not an archive", path));
}

/// Elsewhere, what cannot be read counts as missing. Here that would lose it for good.
void refuse_unreadable_parts(const std::string& result) {
  std::vector<std::string> folders{result};
  for (const std::string& name : list_folder(result))
    if (layout::numbered(name, layout::kRankPrefix)) folders.push_back(fmt::format("{}/{}", result, name));
  for (const std::string& folder : folders)
    for (const std::string& path : {folder + "/" + layout::kRaw, folder + "/" + layout::kNames})
      if (!Fd::open(path, O_RDONLY | O_NONBLOCK) && errno != ENOENT && errno != ENOTDIR)
        throw_system_error(fmt::format("cannot read '{}'", path));
}

}  // namespace

std::shared_ptr<const ResultFiles> open_archive(const std::string& path) try {
  if (!Fd::open_regular(path)) throw_system_error(fmt::format("cannot read '{}'", path));
  std::optional<Database> database = open_if_archive(path);
  if (!database)
    throw Error(fmt::format("'{}' is neither a result's folder nor a file from `analyze pack --into`", path));
  if (const int64_t version = database->integer("PRAGMA user_version"); version > kArchiveVersion)
    throw Error(fmt::format("'{}' has archive version {}, and this release reads up to {}: upgrade Candor",
                            path, version, kArchiveVersion));
  return std::make_shared<Archive>(path, std::move(*database));
} catch (const DamagedIndex&) {
  throw Error(fmt::format("'{}' is damaged or cut short: copy it again", path));
}

uint64_t write_archive(const std::string& result, const std::map<std::string, std::string>& more_files,
                       const std::string& path) {
  refuse_unsafe_target(result, path);
  refuse_unreadable_parts(result);
  const std::string temporary = fmt::format("{}.tmp-{}", path, getpid());
  const Fd file = Fd::open(temporary, O_RDWR | O_CREAT | O_EXCL);
  if (!file) throw_system_error(fmt::format("cannot write '{}'", path));
  try {
    ArchiveWriter(temporary, result).write(more_files);
    // The folder may be deleted next.
    if (fsync(file.get()) != 0 || rename(temporary.c_str(), path.c_str()) != 0)
      throw_system_error(fmt::format("cannot write '{}'", path));
  } catch (const CannotWriteIndex&) {
    unlink(temporary.c_str());
    throw Error(fmt::format("cannot write '{}': the disk is full, or has failed", path));
  } catch (const Error&) {
    unlink(temporary.c_str());
    throw;
  }
  return file.size();
}

}  // namespace candor
