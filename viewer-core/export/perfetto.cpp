// Perfetto's trace protobuf: one trace, with a packet sequence and distinct ids for each recording.
//
// Perfetto's flame graphs count samples, and know no weights. So each of its samples stands for one fixed
// period, and one of ours is written as often as its weight holds that period.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "schemas/base/text.h"
#include "viewer-core/export/export.h"

namespace candor {
namespace {

// TracePacket's fields. Those of the nested messages are named where they are written.
enum : uint8_t {
  kTimestamp = 8,
  kSequence = 10,
  kTrackEvent,
  kInterned,
  kFlags,
  kDefaults = 59,
  kTrack,
  kPerfSample = 66
};
enum : uint8_t { kSliceBegin = 1, kSliceEnd, kInstant, kCounter };
enum : uint8_t { kStateCleared = 1, kNeedsState };

constexpr int64_t kFirstSpareId = 5'000'000;  // Above every pid of Linux

class Message {
 public:
  Message& number(uint32_t field, int64_t value) {
    protozero::pbf_writer(bytes_).add_int64(field, value);
    return *this;
  }
  Message& real(uint32_t field, double value) {
    protozero::pbf_writer(bytes_).add_double(field, value);
    return *this;
  }
  Message& text(uint32_t field, std::string_view value) {
    protozero::pbf_writer(bytes_).add_string(field, printable(value));
    return *this;
  }
  Message& nested(uint32_t field, const Message& value) {
    protozero::pbf_writer(bytes_).add_message(field, value.bytes_);
    return *this;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class PerfettoWriter {
 public:
  PerfettoWriter(const Selection& selection, std::FILE* out)
      : selection_(selection), profile_(selection.profile()), out_(out) {}

  void write(const Completeness& completeness) {
    const std::vector<Entry> totals = selection_.totals();
    choose_period(totals);
    describe_threads();
    write_completeness(completeness);
    selection_.for_each_sample([&](Nanos time, const Entry& sample) {
      write_sample(time, sample, threads_[sample.thread]);
      write_counters(time, sample);
    });
    write_markers();
    const Task nobody = add_task(0, next_spare_id_++, "Time without samples");
    for (const Entry& entry : totals)
      if (!entry.sampled) write_sample(selection_.to(), entry, nobody);
  }

 private:
  struct Task {
    int64_t pid = 0;
    int64_t tid = 0;
    int64_t track = 0;
  };

  void packet(Message& message) {
    const std::string bytes = Message().nested(1, message.number(kSequence, sequence_)).bytes();
    std::fwrite(bytes.data(), 1, bytes.size(), out_);
  }

  void choose_period(const std::vector<Entry>& totals) {
    Amounts sampled;
    for (const Entry& entry : totals)
      if (entry.sampled) sampled += entry.amounts;
    const Nanos period = std::max(profile_.recordings[1].period, 10 * kMicrosecond);
    period_ =
        selection_.metric_is_time()
            ? to_seconds(period)
            : std::max(1.0, std::floor(selection_.value(sampled) / static_cast<double>(sampled.samples + 1)));
  }

  /// Interned ids belong to a sequence, so each recording starts afresh.
  void use_sequence(uint32_t recording) {
    if (std::exchange(sequence_, recording + 1) == recording + 1) return;
    stacks_.clear();
    functions_.clear();
    modules_.clear();
    const int64_t period = std::llround(period_ * (selection_.metric_is_time() ? kSecond : 1));
    const Message timebase = Message().number(1, period).number(4, 1).text(
        10, selection_.query().metric);  // period, counter, name
    packet(Message()
               .number(kTimestamp, 0)
               .number(kFlags, kStateCleared)
               .nested(kDefaults, Message().nested(12, Message().nested(1, timebase))));
  }

  int64_t add_track(Message descriptor) {
    packet(Message().nested(kTrack, descriptor.number(1, ++last_track_)));
    return last_track_;
  }

  Task add_task(int64_t pid, int64_t tid, const std::string& name) {
    if (pid == 0) add_track(Message().nested(3, Message().number(1, pid = tid).text(6, name)));
    return {pid, tid, add_track(Message().nested(4, Message().number(1, pid).number(2, tid).text(5, name)))};
  }

  /// An id that another host, an exec or reuse has taken already is replaced, and kept in the name.
  void describe_threads() {
    std::set<int64_t> taken{0};
    const auto unique = [&](int64_t id) {
      return id < kFirstSpareId && taken.insert(id).second ? id : next_spare_id_++;
    };
    std::vector<int64_t> pids(profile_.processes.size());
    process_tracks_.resize(pids.size());
    for (size_t id = 1; id < pids.size(); ++id) {
      const ProcessInfo& process = profile_.processes[id];
      pids[id] = unique(process.pid);
      const std::string name =
          fmt::format("{}{}{}", process.rank ? fmt::format("rank {}: ", *process.rank) : "", process.name,
                      pids[id] == process.pid ? "" : fmt::format(" (pid {})", process.pid));
      process_tracks_[id] =
          add_track(Message().nested(3, Message().number(1, pids[id]).text(6, name)));  // process: pid, name
    }
    threads_.resize(profile_.threads.size());
    for (size_t id = 1; id < threads_.size(); ++id) {
      const ThreadInfo& thread = profile_.threads[id];
      const int64_t pid = pids[thread.process];
      threads_[id] = add_task(
          pid, thread.tid == profile_.processes[thread.process].pid ? pid : unique(thread.tid), thread.name);
    }
  }

  void event(Nanos time, int64_t track, int type, std::string_view name = {}, double value = 0) {
    Message body = Message().number(9, type).number(11, track);
    if (type == kCounter) body.real(44, value);
    if (type == kSliceBegin || type == kInstant) body.text(23, name);
    packet(Message().number(kTimestamp, time).nested(kTrackEvent, body));
  }

  void write_completeness(const Completeness& completeness) {
    const int64_t notes = add_track(Message().text(2, "Completeness"));
    for (const std::string& line : describe_completeness(completeness))
      event(selection_.from(), notes, kInstant, line);
    for (const auto& [recording, loss] : profile_.losses) {
      const CauseInfo& info = describe(loss.cause);
      if (!selection_.has_recording(recording) && recording != 0) continue;
      if (info.severity != Severity::truncated && loss.cause != Cause::paused) continue;
      const auto rank = profile_.recordings[recording].rank;
      // Losses can overlap, so each has its own track. The UI merges those of one name.
      const int64_t track =
          add_track(Message().text(2, rank ? fmt::format("Gaps in rank {}", *rank) : "Gaps"));
      event(loss.start, track, kSliceBegin, fmt::format("{}{}", info.name, loss.thinned ? " (thinned)" : ""));
      event(loss.end == 0 ? profile_.end : loss.end, track, kSliceEnd);
      if (loss.cause == Cause::paused) continue;
      use_sequence(recording);
      const auto lost = static_cast<int64_t>(std::max<uint64_t>(loss.amount, 1));
      packet(Message()
                 .number(kTimestamp, loss.end)
                 .number(kFlags, kNeedsState)
                 .nested(kPerfSample, Message().number(1, 0).number(17, lost)));
    }
  }

  /// A frame is a function, so that a flame graph joins its lines.
  void intern_function(uint32_t id, Message& interned) {
    if (!functions_.insert(id).second) return;
    const FunctionInfo& function = profile_.functions[id];
    if (modules_.insert(function.module).second) {
      const ModuleInfo& module = profile_.modules[function.module];
      interned.nested(
          17, Message().number(1, function.module).text(2, module.path.substr(module.path.starts_with('/'))));
      interned.nested(16, Message().number(1, function.module).text(2, module.build_id));
      interned.nested(
          19, Message().number(1, function.module).number(2, function.module).number(7, function.module));
    }
    interned.nested(5, Message().number(1, id).text(2, function.name));
    interned.nested(6, Message().number(1, id).number(2, id).number(3, function.module).number(4, id));
  }

  void write_sample(Nanos time, const Entry& entry, const Task& task) {
    // What is left over goes to the function's next sample, so each function's total is right to one period.
    double& owed = owed_[selection_.leaf_of(entry.stack).function];
    owed += selection_.value(entry.amounts);
    while (owed > period_ / 2) {
      owed -= period_;
      use_sequence(entry.recording);
      const int64_t stack = int64_t{entry.stack} * 2 + (kind_of(entry.end) == StackKind::partial);
      Message message = Message().number(kTimestamp, time).number(kFlags, kNeedsState);
      if (stacks_.insert(stack).second) {
        Message interned;
        Message callstack = Message().number(1, stack);
        selection_.stack_of(entry, frames_);
        for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
          intern_function((*frame)->function, interned);
          callstack.number(2, (*frame)->function);
        }
        message.nested(kInterned, interned.nested(7, callstack));
      }
      packet(message.nested(
          kPerfSample,
          Message().number(1, entry.cpu).number(2, task.pid).number(3, task.tid).number(4, stack)));
    }
  }

  /// With its value so far.
  std::pair<int64_t, double>& counter_track(uint32_t thread, const std::string& name) {
    const uint32_t process = profile_.threads[thread].process;
    auto& track = counters_[{process, name}];
    if (track.first == 0)
      track.first = add_track(Message().text(2, name).number(5, process_tracks_[process]).nested(8, {}));
    return track;
  }

  void write_counters(Nanos time, const Entry& sample) {
    for (size_t i = 0; i < std::min(profile_.events.size(), kMaxCounters); ++i) {
      if (sample.amounts.counters[i] == 0) continue;
      auto& [track, sum] = counter_track(sample.thread, profile_.events[i] + " (so far)");
      event(time, track, kCounter, {}, sum += static_cast<double>(sample.amounts.counters[i]));
    }
  }

  /// Markers come by thread and start, outer regions first, so a stack of ends restores the nesting.
  void write_markers() {
    std::vector<std::pair<Nanos, uint32_t>> open;  // End and depth
    uint32_t thread = 0;
    const auto close_while = [&](auto condition) {
      for (; !open.empty() && condition(open.back()); open.pop_back())
        event(open.back().first, threads_[thread].track, kSliceEnd);
    };
    selection_.for_each_marker(true, [&](const Marker& marker) {
      uint32_t depth = 0;
      for (uint32_t node = marker.name; node != 0; node = profile_.stacks[node].parent) ++depth;
      const bool is_region = marker.kind == SampleKind::region;
      close_while([&](const auto& top) {
        return marker.thread != thread || top.first < marker.start || (is_region && top.second >= depth);
      });
      thread = marker.thread;
      const std::string& name = profile_.name_of(marker.name);
      if (marker.kind == SampleKind::value)
        event(marker.start, counter_track(thread, name).first, kCounter, {}, marker.value);
      else
        event(marker.start, threads_[thread].track, is_region ? kSliceBegin : kInstant, name);
      if (is_region) open.emplace_back(marker.end, depth);
    });
    close_while([](const auto&) { return true; });
  }

  const Selection& selection_;
  const Profile& profile_;
  std::FILE* out_;
  double period_ = 0;  // In the metric's unit
  uint32_t sequence_ = INT32_MAX;
  int64_t last_track_ = 0;
  int64_t next_spare_id_ = kFirstSpareId;
  std::vector<int64_t> process_tracks_;
  std::vector<Task> threads_;
  std::set<int64_t> stacks_;  // Interned in this sequence, like the next two
  std::set<uint32_t> functions_;
  std::set<uint32_t> modules_;
  std::map<uint32_t, double> owed_;
  std::map<std::pair<uint32_t, std::string>, std::pair<int64_t, double>> counters_;
  std::vector<const FrameInfo*> frames_;
};

}  // namespace

void export_perfetto(const Selection& selection, const Completeness& completeness, std::FILE* out) {
  PerfettoWriter(selection, out).write(completeness);
}

}  // namespace candor
