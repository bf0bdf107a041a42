// The source of `collect --import`: replays a recording of perf or simpleperf.
// Its times are those of the file, on whichever clock that was recorded with.
#pragma once

#include <deque>
#include <unordered_set>

#include "collector/sources/perf_data/ordered_reader.h"
#include "collector/sources/perf_data/sample_converter.h"

namespace candor::perf_data {

/// Stands for the inode of a mapped file where the recording has none.
inline constexpr uint64_t kUnknownInode = UINT64_MAX;

class PerfDataSource final : public Source {
 public:
  /// Throws if the input holds nothing that we read. Later damage becomes a loss.
  explicit PerfDataSource(Input input, size_t heap_bytes = OrderedReader::kHeapBytes);

  void describe(Run& run) const override;
  std::vector<int> descriptors() const override { return {}; }
  /// Passes on a fraction of a second.
  Nanos drain(EventSink& sink) override;
  void stop(EventSink& sink) override;
  /// The file does not have the kernel's count, so this is the sum of the samples.
  Nanos cpu_clock() override { return sampled_cpu_; }

  bool at_end() const { return at_end_; }
  /// As far as the replay has come.
  Nanos time() const { return time_; }
  const OrderedReader& reader() const { return reader_; }

 private:
  struct Exit {
    Nanos time;
    TaskId task;
  };

  /// These return false for a malformed record.
  bool pass_on(std::string_view record, EventSink& sink);
  bool pass_sample(uint16_t misc, const Origin& origin, EventSink& sink);
  bool pass_mapping(std::string_view record, EventSink& sink);
  bool pass_name(uint16_t misc, const Origin& origin, EventSink& sink);
  bool pass_fork_or_exit(perf_event_header head, const Origin& origin, EventSink& sink);
  bool pass_loss(perf_event_header head, const Origin& origin, EventSink& sink);

  void pass_exits(Nanos until, EventSink& sink);
  void cancel_exit(uint32_t tid);
  void skip_rest(EventSink& sink);
  void report_problems(EventSink& sink) const;
  std::set<std::string> unread_data() const;

  OrderedReader reader_;
  SampleConverter samples_;
  const Nanos start_;
  Nanos time_;
  Nanos sampled_cpu_ = 0;
  bool at_end_ = false;

  std::unordered_set<uint32_t> known_pids_;
  std::deque<Exit> exits_;  // Held back, since a thread is still sampled after the kernel reports its exit

  uint64_t malformed_ = 0;
  uint64_t lost_records_ = 0;    // As the kernel reported them on the way
  uint64_t lost_in_totals_ = 0;  // As perf read them from the events at the end
};

}  // namespace candor::perf_data
