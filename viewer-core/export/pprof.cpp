// pprof's profile.proto, gzipped. Fields of a message may come in any order, so each is written as it arises.
#include <fmt/format.h>
#include <zlib.h>

#include <cmath>
#include <unordered_map>

#include "schemas/base/text.h"
#include "viewer-core/export/export.h"
#include "viewer-core/export/protobuf.h"

namespace candor {
namespace {

// The field numbers of each message of profile.proto. Texts are positions in the string table.
struct PprofProfile {
  enum : uint8_t {
    sample_type = 1,
    sample,
    mapping,
    location,
    function,
    string_table,
    time_nanos = 9,
    duration_nanos,
    period_type,
    period,
    comment
  };
};
struct PprofValueType {
  enum : uint8_t { type = 1, unit };
};
struct PprofSample {
  enum : uint8_t { location_id = 1, value, label };
};
struct PprofLabel {
  enum : uint8_t { key = 1, str };
};
struct PprofMapping {
  enum : uint8_t {
    id = 1,
    memory_limit = 3,
    filename = 5,
    build_id,
    has_functions,
    has_filenames,
    has_line_numbers,
    has_inline_frames
  };
};
struct PprofLocation {
  enum : uint8_t { id = 1, mapping_id, address, line };
};
struct PprofLine {
  enum : uint8_t { function_id = 1, line };
};
struct PprofFunction {
  enum : uint8_t { id = 1, name, filename = 4 };
};

constexpr size_t kFlushBytes = 256 * kKiB;

class PprofWriter {
 public:
  PprofWriter(const Selection& selection, std::FILE* out)
      : selection_(selection), profile_(selection.profile()), out_(out) {
    constexpr int kGzipWindow = 15 + 16;
    if (deflateInit2(&gzip_, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK)
      throw Error("out of memory");
    text("");
  }
  ~PprofWriter() { deflateEnd(&gzip_); }
  PprofWriter(const PprofWriter&) = delete;
  PprofWriter& operator=(const PprofWriter&) = delete;

  void write(const Completeness& completeness) {
    const uint64_t metric = text(selection_.query().metric);
    const uint64_t unit = text(selection_.metric_is_time() ? "nanoseconds" : "count");
    add(PprofProfile::sample_type, {{PprofValueType::type, metric}, {PprofValueType::unit, unit}});
    add(PprofProfile::period_type, {{PprofValueType::type, metric}, {PprofValueType::unit, unit}});
    protobuf::add_number(buffer_, PprofProfile::time_nanos, profile_.recordings[1].started_unix);
    protobuf::add_number(buffer_, PprofProfile::duration_nanos, selection_.elapsed());
    for (const std::string& line : describe_completeness(completeness)) {
      const uint64_t comment = text(line);
      protobuf::add_number(buffer_, PprofProfile::comment, comment);
    }
    // pprof takes the first mapping for the program.
    for (const bool of_program : {true, false}) {
      for (uint32_t id = 1; id < profile_.modules.size(); ++id) {
        const ModuleInfo& module = profile_.modules[id];
        const bool is_program = !module.is_system && !module.is_label;
        if (is_program == of_program) add_mapping(id, module);
      }
    }
    for (const Entry& entry : selection_.totals({.by_thread = true, .by_region = true})) add_sample(entry);
    flush(Z_FINISH);
  }

 private:
  using Fields = std::initializer_list<std::pair<uint32_t, uint64_t>>;

  static std::string message(Fields fields) {
    std::string bytes;
    for (const auto& [number, value] : fields) protobuf::add_number(bytes, number, value);
    return bytes;
  }
  void add(uint32_t field, Fields fields) { protobuf::add_bytes(buffer_, field, message(fields)); }

  uint64_t text(const std::string& bytes) {
    const auto [entry, is_new] = strings_.try_emplace(bytes, strings_.size());
    if (is_new) protobuf::add_bytes(buffer_, PprofProfile::string_table, printable(bytes));
    return entry->second;
  }

  void add_mapping(uint32_t id, const ModuleInfo& module) {
    add(PprofProfile::mapping, {{PprofMapping::id, id},
                                {PprofMapping::memory_limit, INT64_MAX},
                                {PprofMapping::filename, text(module.path)},
                                {PprofMapping::build_id, text(module.build_id)},
                                {PprofMapping::has_functions, 1},
                                {PprofMapping::has_filenames, 1},
                                {PprofMapping::has_line_numbers, 1},
                                {PprofMapping::has_inline_frames, 1}});
  }

  /// pprof keeps the file with the function, so one of ours may become several.
  uint64_t function_id(const FrameInfo& frame) {
    const auto [entry, is_new] =
        functions_.try_emplace(uint64_t{frame.function} << 32 | frame.file, functions_.size() + 1);
    if (is_new)
      add(PprofProfile::function, {{PprofFunction::id, entry->second},
                                   {PprofFunction::name, text(profile_.functions[frame.function].name)},
                                   {PprofFunction::filename, text(profile_.files[frame.file])}});
    return entry->second;
  }

  void add_location(std::span<const FrameInfo* const> frames) {
    if (!locations_.insert(frames[0]->location).second) return;
    const uint32_t id = frames[0]->location;
    address_.with({{":id", id}}).step();
    const uint64_t address = address_.integer(0) & INT64_MAX;  // Within the mapping's limit
    const uint32_t module = profile_.functions[frames[0]->function].module;
    std::string location = message(
        {{PprofLocation::id, id}, {PprofLocation::mapping_id, module}, {PprofLocation::address, address}});
    for (const FrameInfo* frame : frames) {
      const std::string line =
          message({{PprofLine::function_id, function_id(*frame)}, {PprofLine::line, frame->line}});
      protobuf::add_bytes(location, PprofLocation::line, line);
    }
    protobuf::add_bytes(buffer_, PprofProfile::location, location);
  }

  void add_sample(const Entry& entry) {
    const int64_t value =
        std::llround(selection_.value(entry.amounts) * (selection_.metric_is_time() ? kSecond : 1));
    if (value == 0) return;
    selection_.stack_of(entry, frames_);
    std::string sample;
    // A location is a run of inlined frames and the function that they are in.
    for (size_t first = 0, last = 0; first < frames_.size(); first = ++last) {
      while (frames_[last]->inlined) ++last;
      add_location(std::span(frames_).subspan(first, last - first + 1));
      protobuf::add_number(sample, PprofSample::location_id, frames_[first]->location);
    }
    protobuf::add_number(sample, PprofSample::value, value);
    const auto label = [&](const std::string& key, const std::string& name) {
      protobuf::add_bytes(sample, PprofSample::label,
                          message({{PprofLabel::key, text(key)}, {PprofLabel::str, text(name)}}));
    };
    if (entry.sampled) {
      const ThreadInfo& thread = profile_.threads[entry.thread];
      const ProcessInfo& process = profile_.processes[thread.process];
      label("process", fmt::format("{} {}", process.name, process.pid));
      label("thread", fmt::format("{} {}", thread.name, thread.tid));
      label("stack", std::string(kStackKindNames[static_cast<size_t>(kind_of(entry.end))]));
    }
    if (const auto rank = profile_.rank_of(entry.thread, entry.recording))
      label("rank", std::to_string(*rank));
    if (entry.region != 0) label("region", profile_.marker_names[entry.region].name);
    protobuf::add_bytes(buffer_, PprofProfile::sample, sample);
    if (buffer_.size() > kFlushBytes) flush(Z_NO_FLUSH);
  }

  void flush(int mode) {
    gzip_.next_in = reinterpret_cast<Bytef*>(buffer_.data());
    gzip_.avail_in = buffer_.size();
    do {
      Bytef packed[16 * kKiB];
      gzip_.next_out = packed;
      gzip_.avail_out = sizeof packed;
      deflate(&gzip_, mode);
      std::fwrite(packed, 1, sizeof packed - gzip_.avail_out, out_);
    } while (gzip_.avail_out == 0);
    buffer_.clear();
  }

  const Selection& selection_;
  const Profile& profile_;
  std::FILE* out_;
  Statement address_ = profile_.database.prepare("SELECT address FROM locations WHERE id = :id");
  z_stream gzip_{};
  std::string buffer_;
  std::unordered_map<std::string, uint64_t> strings_;
  std::unordered_map<uint64_t, uint64_t> functions_;
  std::set<uint32_t> locations_;
  std::vector<const FrameInfo*> frames_;
};

}  // namespace

void export_pprof(const Selection& selection, const Completeness& completeness, std::FILE* out) {
  PprofWriter(selection, out).write(completeness);
}

}  // namespace candor
