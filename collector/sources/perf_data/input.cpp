#include "collector/sources/perf_data/input.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "schemas/base/error.h"
#include "schemas/base/fields.h"
#include "schemas/base/text.h"
#include "schemas/base/units.h"

namespace candor::perf_data {
namespace {

constexpr uint64_t kMaxSectionBytes = 64 * kMiB;
constexpr size_t kCopyBytes = 256 * kKiB;
constexpr std::string_view kPartPrefix = "data.";

void check_magic(std::string_view start) {
  if (start.empty()) throw Error("it is empty");
  if (start.starts_with(kSwappedMagic))
    throw Error("it has the other byte order (endianness), which is not read: use perf report");
  if (start.starts_with(kFirstVersionMagic))
    throw Error("it has version 1 of the perf.data format, which is not read: use perf report");
  if (!start.starts_with(kMagic))
    throw Error("it is not a perf.data file: give what `perf record` or `simpleperf record` wrote");
  if (start.size() < kPipeHeaderBytes) throw Error("it is cut short inside its header");
}

/// The file format has its build ids at the end, and we need them first. So a pipe that carries it is saved.
Fd save_to_temporary_file(std::string_view start, const Fd& pipe) {
  std::string path = std::filesystem::temp_directory_path() / "candor-import-XXXXXX";
  Fd copy(mkostemp(path.data(), O_CLOEXEC));
  if (!copy) throw_system_error("cannot make a temporary copy at " + path);
  unlink(path.c_str());
  std::string part(start);
  for (uint64_t offset = 0; !part.empty();) {
    if (!copy.write_at(offset, part)) throw_system_error("cannot make a temporary copy at " + path);
    offset += part.size();
    part.resize(kCopyBytes);
    part.resize(read_fully(pipe, part.data(), part.size()));
  }
  return copy;
}

bool is_inside(const Fd& file, Section section) {
  const uint64_t size = file.size();
  return section.offset <= size && section.size <= size - section.offset;
}

std::optional<std::string> read_section(const Fd& file, Section section) {
  if (!is_inside(file, section) || section.size > kMaxSectionBytes) return std::nullopt;
  return file.read_at(section.offset, section.size);
}

void read_events(const Fd& file, const FileHeader& layout, Header& header) {
  const std::optional<std::string> table = read_section(file, layout.attributes);
  if (!table || layout.attribute_size < PERF_ATTR_SIZE_VER0 + sizeof(Section))
    throw Error("its list of events is cut short or damaged");
  uint64_t id_bytes = 0;
  for (Fields in(*table); in.has_more();) {
    const std::string_view attributes = in.take_bytes(layout.attribute_size - sizeof(Section));
    const std::optional<std::string> ids = read_section(file, in.take<Section>());
    id_bytes += ids ? ids->size() : 0;
    if (in.overrun() || !ids || id_bytes > kMaxSectionBytes)
      throw Error("its list of events is cut short or damaged");
    header.add_event(attributes, *ids);
  }
}

/// Returns false if any of them is missing.
bool read_features(const Fd& file, const FileHeader& layout, Header& header) {
  bool whole = true;
  Section entry{layout.records.offset + layout.records.size, sizeof(Section)};
  for (size_t feature = 0; feature < 64 * layout.feature_bits.size(); ++feature) {
    const bool present = (layout.feature_bits[feature / 64] >> feature % 64) & 1;
    if (!present) continue;
    const std::optional<std::string> place = read_section(file, entry);
    if (!place) return false;
    entry.offset += sizeof(Section);

    const auto section = Fields(*place).take<Section>();
    whole &= is_inside(file, section);
    if (feature > kDirectoryFormat) continue;  // We use none of these, and simpleperf's are large.
    if (const auto bytes = read_section(file, section)) header.add_feature(feature, *bytes);
  }
  return whole;
}

void open_file_format(Fd file, Input& input) {
  const std::string start = file.read_at(0, sizeof(FileHeader));
  if (start.size() < sizeof(FileHeader)) throw Error("it is cut short inside its header");
  const auto layout = Fields(start).take<FileHeader>();
  if (layout.size < sizeof(FileHeader) || layout.records.offset < sizeof(FileHeader))
    throw Error("its header is damaged");
  read_events(file, layout, input.header);

  // perf fills in the size, and writes the features, only as it exits.
  const bool finished = layout.records.size != 0;
  if (!finished)
    input.damage = "perf was killed, or is still recording";
  else if (!read_features(file, layout, input.header))
    input.damage = "the file's end, with the build ids, is missing";

  if (lseek(file.get(), static_cast<off_t>(layout.records.offset), SEEK_SET) < 0)
    throw Error("its header is damaged");
  input.streams.emplace_back(std::move(file), finished ? std::optional(layout.records.size) : std::nullopt);
}

Fd open_or_throw(const std::string& path) {
  Fd file = Fd::open(path);
  if (!file) throw Error(std::strerror(errno));
  return file;
}

/// `perf record --threads` writes the records of each of its threads to a file of their own.
void add_parts(const std::string& folder, Input& input) {
  size_t parts = 0;
  size_t expected_parts = 1;
  for (const std::string& name : list_folder(folder)) {
    if (!name.starts_with(kPartPrefix)) continue;
    const auto number = to_number<uint32_t>(std::string_view(name).substr(kPartPrefix.size()));
    if (!number) continue;
    Fd part = Fd::open_regular(folder + "/" + name);
    if (!part) throw_system_error("cannot open its part " + name);
    input.streams.emplace_back(std::move(part), std::nullopt);
    ++parts;
    expected_parts = std::max(expected_parts, size_t{*number} + 1);
  }
  if (input.header.in_directory && parts < expected_parts)
    input.damage = "files named data.N are missing from the directory";
}

}  // namespace

Input open_input(Fd file) {
  std::string start(kPipeHeaderBytes, '\0');
  start.resize(read_fully(file, start.data(), start.size()));
  check_magic(start);

  Input input;
  struct stat status{};
  const bool regular = fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode);
  if (regular) input.modified = to_nanos(status.st_mtim);
  input.pipe_format = Fields(std::string_view(start).substr(kMagic.size())).take_word() == kPipeHeaderBytes;
  if (input.pipe_format)
    input.streams.emplace_back(std::move(file), std::nullopt);
  else
    open_file_format(regular ? std::move(file) : save_to_temporary_file(start, file), input);
  return input;
}

Input open_input(const std::string& path) {
  if (path == "-") {
    if (isatty(STDIN_FILENO)) throw Error("standard input is a terminal: try `perf record -o - ./app |`");
    return open_input(Fd(dup(STDIN_FILENO)));
  }
  std::error_code missing;
  const bool is_directory = std::filesystem::is_directory(path, missing);
  if (is_directory && !path_exists(path + "/data"))
    throw Error("it is a folder, and not one that `perf record --threads` wrote");
  Input input = open_input(open_or_throw(is_directory ? path + "/data" : path));
  if (is_directory || input.header.in_directory) add_parts(is_directory ? path : folder_name(path), input);
  return input;
}

}  // namespace candor::perf_data
