#include "collector/host/code_files.h"

namespace candor {
namespace {

constexpr int kSweepsBeforeClosing = 10;
constexpr size_t kFilesKeptIdle = 512;

bool is_anonymous(const MappingEvent& mapping) {
  if (mapping.path == kVdsoPath) return false;
  const bool has_identity = mapping.inode != 0 || !mapping.build_id.empty();
  const bool is_shared_memory = mapping.path.starts_with("/dev/zero") ||
                                mapping.path.starts_with("/anon_hugepage") ||
                                mapping.path.starts_with("/SYSV");
  return !has_identity || !mapping.path.starts_with('/') || is_shared_memory;
}

/// A mapping that owns its text, for a job.
class KeptMapping {
 public:
  explicit KeptMapping(const MappingEvent& mapping)
      : numbers_(mapping), path_(mapping.path), build_id_(mapping.build_id) {}

  MappingEvent event() const {
    MappingEvent mapping = numbers_;
    mapping.path = path_;
    mapping.build_id = build_id_;
    return mapping;
  }

 private:
  MappingEvent numbers_;
  std::string path_;
  std::string build_id_;
};

bool is_only_owner(const std::shared_ptr<CodeFile>& code) { return code.use_count() == 1; }

}  // namespace

/// The job gives the file of `earlier` again, if that still serves.
FileJob<OpenFile> CodeFiles::start_opening(const MappingEvent& event, FileJob<OpenFile> earlier) {
  return thread_.start([&host = host_, kept = KeptMapping(event), earlier = std::move(earlier)] {
    const MappingEvent mapping = kept.event();
    OpenFile file = earlier.valid() ? earlier.get() : OpenFile();
    const bool unchanged = file.descriptor && file.descriptor->version() == file.version;
    if (unchanged && host.is_mapped_file(*file.descriptor, mapping)) return file;

    Fd descriptor = host.open_mapped_file(mapping);
    if (!descriptor) return OpenFile();
    file.version = descriptor.version();
    file.descriptor = std::make_shared<const Fd>(std::move(descriptor));
    return file;
  });
}

std::shared_ptr<CodeFile> CodeFiles::open(const MappingEvent& event) {
  if (is_anonymous(event)) return nullptr;
  MappingEvent mapping = event;
  constexpr std::string_view kDeleted = " (deleted)";
  if (mapping.path.ends_with(kDeleted)) mapping.path.remove_suffix(kDeleted.size());
  const std::string path(mapping.path);

  // All processes of one word size share a vdso, which never changes.
  const bool is_vdso = path == kVdsoPath;
  const bool is_in_32_bit_range = mapping.start <= UINT32_MAX;
  Entry& entry = by_inode_[{mapping.device, is_vdso ? is_in_32_bit_range : mapping.inode,
                            path + std::string(mapping.build_id)}];
  entry.idle_sweeps = 0;
  if (entry.code && is_vdso) return entry.code;

  const FileJob<OpenFile> earlier = entry.code ? entry.code->opening() : FileJob<OpenFile>();
  FileJob<OpenFile> opening = start_opening(mapping, earlier);
  if (earlier.valid()) {
    const OpenFile* file = thread_.await(opening);
    if (file && file->descriptor == earlier.get().descriptor) return entry.code;
  }
  if (entry.code) others_.push_back(std::move(entry.code));
  entry.code = std::make_shared<CodeFile>(path, std::move(opening));
  return entry.code;
}

std::shared_ptr<CodeFile> CodeFiles::anonymous(uint32_t pid, Nanos process_start) {
  const Module module{ModuleKind::anonymous, "[jit]", "", hash_mix(pid, process_start)};
  return others_.emplace_back(std::make_shared<CodeFile>(module));
}

bool CodeFiles::is_copy_of(const MappingEvent& mapping, const CodeFile& code) {
  if (!code.opening().valid()) return false;
  const FileJob<bool> comparing =
      thread_.start([&host = host_, kept = KeptMapping(mapping), opening = code.opening()] {
        const OpenFile& file = opening.get();
        return file.descriptor && host.memory_matches_file(kept.event(), *file.descriptor);
      });
  const bool* matches = thread_.await(comparing);
  return matches && *matches;
}

void CodeFiles::sweep() {
  auto unmapped = std::make_shared<std::vector<std::shared_ptr<CodeFile>>>();
  for (std::shared_ptr<CodeFile>& code : others_)
    if (is_only_owner(code)) unmapped->push_back(std::move(code));
  std::erase(others_, nullptr);

  // A file is kept for a while, since the next run of the same program will map it again.
  for (auto at = by_inode_.begin(); at != by_inode_.end();) {
    Entry& entry = at->second;
    const bool is_idle = is_only_owner(entry.code);
    if (is_idle) ++entry.idle_sweeps;
    if (is_idle && (entry.idle_sweeps > kSweepsBeforeClosing || by_inode_.size() > kFilesKeptIdle)) {
      unmapped->push_back(std::move(entry.code));
      at = by_inode_.erase(at);
    } else {
      ++at;
    }
  }
  if (!unmapped->empty()) thread_.release(std::move(unmapped));
}

}  // namespace candor
