#include "collector/host/code_file.h"

#include "schemas/elf/zip_member.h"

namespace candor {
namespace {

uint32_t next_serial() {
  static uint32_t serial = 0;
  return ++serial;
}

}  // namespace

std::unique_ptr<ElfFile> OpenFile::read_headers() const {
  if (!descriptor || descriptor->version() != version) return nullptr;
  return ElfFile::open(descriptor, ElfFile::Access::read);
}

CodeFile::CodeFile(Module module) : serial_(next_serial()), module_(std::move(module)), identified_(true) {}

CodeFile::CodeFile(std::string path, FileJob<OpenFile> opening, bool is_known_by_id)
    : serial_(next_serial()),
      module_{ModuleKind::unreadable, std::move(path)},
      opening_(std::move(opening)),
      is_known_by_id_(is_known_by_id) {}

CodeFile::Identity CodeFile::read_identity(const OpenFile& file, const std::string& path,
                                           bool is_known_by_id) {
  Identity identity{file, file.read_headers()};
  if (!identity.headers) return identity;
  identity.build_id = identity.headers->build_id();
  if (identity.build_id.empty())
    identity.content_hash = identity.headers->content_hash();
  else if (!is_known_by_id)
    identity.content_hash = identity.headers->code_hash();
  identity.python = find_python(*identity.headers, path);
  return identity;
}

bool CodeFile::identify(FileThread& files) {
  if (identified_) return true;
  if (!files.await(opening_)) return false;
  const Identity* identity =
      files.load(identifying_, [file = opening_.get(), path = module_.path, by_id = is_known_by_id_] {
        return read_identity(file, path, by_id);
      });
  if (!identity) return false;
  identity_ = *identity;
  identified_ = true;
  if (!identity_.file.member.empty()) module_.path.append(kZipSeparator).append(identity_.file.member);
  if (identity_.headers)
    module_ = {ModuleKind::elf, module_.path, identity_.build_id, identity_.content_hash};
  return true;
}

CodeFile& CodeFile::unidentified() {
  if (!unidentified_)
    unidentified_ = std::make_shared<CodeFile>(Module{ModuleKind::unreadable, module_.path});
  return *unidentified_;
}

uint64_t CodeFile::offset_to_address(uint64_t offset, uint64_t size) const {
  // Where no segment matches, the addresses are put where no symbol can claim them.
  constexpr uint64_t kNowhere = uint64_t{1} << 62;
  if (!identity_.headers) return 0;
  const uint64_t file_start = identity_.file.member_offset;
  return identity_.headers->offset_to_address(offset - file_start, size).value_or(kNowhere) - file_start;
}

}  // namespace candor
