#include "collector/host/code_files.h"

#include <algorithm>

#include "schemas/elf/zip_member.h"

namespace candor {
namespace {

constexpr int kSweepsBeforeClosing = 10;
constexpr size_t kFilesKeptIdle = 512;
constexpr size_t kMaxJitAncestors = 8;
constexpr size_t kMaxJitDumps = 8;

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

OpenFile open_file(const Host& host, const MappingEvent& mapping) {
  OpenFile file;
  Fd descriptor = host.open_mapped_file(mapping);
  const std::vector<ZipMember> members =
      is_zip_path(mapping.path) ? libraries_in_zip(descriptor) : std::vector<ZipMember>();
  const auto member = std::ranges::find_if(members, [&](const ZipMember& candidate) {
    return mapping.offset - candidate.offset < candidate.size;
  });
  if (member != members.end()) {
    file.archive_version = descriptor.version();
    descriptor = copy_member(descriptor, *member);
    file.member = member->name;
    file.member_offset = member->offset;
  }
  if (!descriptor) return {};
  file.version = descriptor.version();
  file.is_local = host.is_local(descriptor);
  file.descriptor = std::make_shared<const Fd>(std::move(descriptor));
  return file;
}

/// Whether a file that was opened for an earlier mapping, and is not from a zip file, is that of `mapping`
/// too.
bool still_serves(const Host& host, const OpenFile& file, const MappingEvent& mapping) {
  const bool unchanged = file.descriptor && file.descriptor->version() == file.version;
  return unchanged && host.is_mapped_file(*file.descriptor, mapping);
}

bool is_only_owner(const std::shared_ptr<CodeFile>& code) { return code.use_count() == 1; }

}  // namespace

/// The job gives the file of `earlier` again, if that still serves.
FileJob<OpenFile> CodeFiles::start_opening(const MappingEvent& event, FileJob<OpenFile> earlier) {
  return thread_.start([&host = host_, kept = KeptMapping(event), earlier = std::move(earlier)] {
    const MappingEvent mapping = kept.event();
    OpenFile file = earlier.valid() ? earlier.get() : OpenFile();
    if (!file.member.empty()) {
      const Fd archive = host.open_mapped_file(mapping);
      return archive && archive.version() == file.archive_version ? file : open_file(host, mapping);
    }
    return still_serves(host, file, mapping) ? file : open_file(host, mapping);
  });
}

std::shared_ptr<CodeFile> CodeFiles::open(const MappingEvent& event) {
  if (is_anonymous(event)) return nullptr;
  MappingEvent mapping = event;
  mapping.path = without_deleted_suffix(mapping.path);
  const std::string path(mapping.path);

  // All processes of one word size share a vdso, which never changes.
  const bool is_vdso = path == kVdsoPath;
  const bool is_in_32_bit_range = mapping.start <= UINT32_MAX;
  const uint64_t part = is_zip_path(path) ? mapping.offset : mapping.generation;
  Entry& entry = by_inode_[{mapping.device, is_vdso ? is_in_32_bit_range : mapping.inode, part,
                            path + std::string(mapping.build_id)}];
  entry.idle_sweeps = 0;
  if (entry.code && (is_vdso || mapping.time < entry.confirmed_at)) return entry.code;

  const Nanos time = host_.now();
  const FileJob<OpenFile> earlier = entry.code ? entry.code->opening() : FileJob<OpenFile>();
  // A build maps the same libraries thousands of times, and waking the thread costs far more than the check.
  const OpenFile* known = result_if_ready(earlier);
  const bool can_check_here = known && known->is_local && known->member.empty();
  if (can_check_here && still_serves(host_, *known, mapping)) {
    entry.confirmed_at = time;
    return entry.code;
  }

  FileJob<OpenFile> opening = start_opening(mapping, earlier);
  if (earlier.valid()) {
    const OpenFile* file = thread_.await(opening);
    if (file && file->descriptor == earlier.get().descriptor) {
      if (file->descriptor) entry.confirmed_at = time;
      return entry.code;
    }
  }
  if (entry.code) others_.push_back(std::move(entry.code));
  entry = {std::make_shared<CodeFile>(path, std::move(opening), !mapping.build_id.empty())};
  return entry.code;
}

std::shared_ptr<CodeFile> CodeFiles::anonymous(uint32_t pid, Nanos process_start, CodeFile* of_parent) {
  const Module module{ModuleKind::anonymous, "[jit]", "", hash_mix(pid, process_start)};
  const std::shared_ptr<CodeFile> code = others_.emplace_back(std::make_shared<CodeFile>(module));
  std::vector<JitProcess>& processes = code->jit.processes;
  if (of_parent) {
    JitProcess& parent = of_parent->jit.processes.front();
    if (!parent.identity) parent.identity = host_.identity(parent.pid);
    processes = of_parent->jit.processes;
    processes.resize(std::min(processes.size(), kMaxJitAncestors));
  }
  processes.insert(processes.begin(), {pid, process_start});
  return code;
}

void CodeFiles::find_jit_files(CodeFile& anonymous) {
  JitFiles& jit = anonymous.jit;
  if (jit.temporary_folder.valid()) return;
  JitProcess& process = jit.processes.front();
  if (!process.identity) process.identity = host_.identity(process.pid);
  thread_.load(jit.temporary_folder, [&host = host_, pid = process.pid] {
    Fd folder = host.open_temporary_folder(pid);
    return folder ? std::make_shared<const Fd>(std::move(folder)) : nullptr;
  });
}

void CodeFiles::add_jit_dump(CodeFile& anonymous, const CodeFile& dump) {
  std::vector<FileJob<OpenFile>>& dumps = anonymous.jit.processes.front().dumps;
  if (dumps.size() == kMaxJitDumps) dumps.erase(dumps.begin());
  dumps.push_back(dump.opening());
  thread_.await(dumps.back());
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
