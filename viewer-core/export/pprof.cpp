// pprof's profile.proto, gzipped. Fields of a message may come in any order, so each is written as it arises.
#include <fmt/format.h>
#include <zlib.h>

#include <cmath>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "schemas/base/text.h"
#include "viewer-core/export/export.h"

namespace candor {
namespace {

using protozero::pbf_writer;

// The numbers of Profile's fields. Those of the nested messages are named where they are written.
enum : uint8_t {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kString,
  kTime = 9,
  kDuration,
  kPeriodType,
  kPeriod,
  kComment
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
    add(kSampleType, {{1, metric}, {2, unit}});
    add(kPeriodType, {{1, metric}, {2, unit}});
    pbf_writer(buffer_).add_int64(kTime, profile_.recordings[1].started_unix);
    pbf_writer(buffer_).add_int64(kDuration, selection_.elapsed());
    for (const std::string& line : describe_completeness(completeness)) {
      const uint64_t comment = text(line);
      pbf_writer(buffer_).add_uint64(kComment, comment);
    }
    // pprof takes the first mapping for the program.
    for (const bool system : {false, true})
      for (uint32_t id = 1; id < profile_.modules.size(); ++id)
        if (const ModuleInfo& module = profile_.modules[id]; (module.is_system || module.is_label) == system)
          // id, limit, file, build id; has functions, files, lines and inlined frames
          add(kMapping, {{1, id},
                         {3, INT64_MAX},
                         {5, text(module.path)},
                         {6, text(module.build_id)},
                         {7, 1},
                         {8, 1},
                         {9, 1},
                         {10, 1}});
    for (const Entry& entry : selection_.totals({.by_thread = true, .by_region = true})) add_sample(entry);
    flush(Z_FINISH);
  }

 private:
  using Fields = std::initializer_list<std::pair<uint32_t, uint64_t>>;

  static std::string message(Fields fields) {
    std::string bytes;
    for (const auto& [number, value] : fields) pbf_writer(bytes).add_uint64(number, value);
    return bytes;
  }
  void add(uint32_t field, Fields fields) { pbf_writer(buffer_).add_message(field, message(fields)); }

  uint64_t text(const std::string& bytes) {
    const auto [entry, is_new] = strings_.try_emplace(bytes, strings_.size());
    if (is_new) pbf_writer(buffer_).add_string(kString, printable(bytes));
    return entry->second;
  }

  /// pprof keeps the file with the function, so one of ours may become several.
  uint64_t function_id(const FrameInfo& frame) {
    const auto [entry, is_new] =
        functions_.try_emplace(uint64_t{frame.function} << 32 | frame.file, functions_.size() + 1);
    if (is_new)
      add(kFunction, {{1, entry->second},
                      {2, text(profile_.functions[frame.function].name)},
                      {4, text(profile_.files[frame.file])}});
    return entry->second;
  }

  void add_location(std::span<const FrameInfo* const> frames) {
    if (!locations_.insert(frames[0]->location).second) return;
    const uint32_t id = frames[0]->location;
    address_.with(id).step();
    // id, mapping, address, then lines
    std::string location = message(
        {{1, id}, {2, profile_.functions[frames[0]->function].module}, {3, address_.integer(0) & INT64_MAX}});
    for (const FrameInfo* frame : frames)
      pbf_writer(location).add_message(4, message({{1, function_id(*frame)}, {2, frame->line}}));
    pbf_writer(buffer_).add_message(kLocation, location);
  }

  void add_sample(const Entry& entry) {
    const int64_t value =
        std::llround(selection_.value(entry.amounts) * (selection_.metric_is_time() ? kSecond : 1));
    if (value == 0) return;
    selection_.stack_of(entry, frames_);
    std::string sample;  // locations, value, labels
    for (size_t first = 0, last = 0; first < frames_.size(); first = ++last) {
      while (frames_[last]->inlined) ++last;
      add_location(std::span(frames_).subspan(first, last - first + 1));
      pbf_writer(sample).add_uint64(1, frames_[first]->location);
    }
    pbf_writer(sample).add_int64(2, value);
    const auto label = [&](const std::string& key, const std::string& name) {
      pbf_writer(sample).add_message(3, message({{1, text(key)}, {2, text(name)}}));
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
    if (entry.region != 0) label("region", profile_.name_of(entry.region));
    pbf_writer(buffer_).add_message(kSample, sample);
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
  Statement address_ = profile_.database.prepare("SELECT address FROM locations WHERE id = ?");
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
