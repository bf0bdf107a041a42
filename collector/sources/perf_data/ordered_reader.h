// Gives the kernel's records of a recording in order of time. The tools' own records go into the header.
//
// perf empties the CPUs' buffers in turn, and ends each turn with a FINISHED_ROUND record. Each buffer is in
// order, but the file is not. What holds is this: once round N is finished, no record is still to come that
// is older than the newest one of round N - 1. So records wait in a heap until a round releases them.
//
// simpleperf and `perf record --threads` write no rounds. There, as whenever the heap is full, the oldest
// record is released to make room.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "collector/sources/perf_data/input.h"
#include "schemas/base/units.h"

namespace candor::perf_data {

class OrderedReader {
 public:
  static constexpr size_t kHeapBytes = 256 * kMiB;

  struct Record {
    Nanos time = 0;         // Zero for what perf found in /proc as it began
    uint64_t sequence = 0;  // Keeps records of the same time in the order of the file
    std::string bytes;
  };

  /// What could not be read, so far.
  struct Problems {
    std::string damage;  // Why the end is missing
    uint64_t malformed = 0;
    uint64_t misplaced = 0;        // Records that came after the full heap had released later ones
    std::set<std::string> unread;  // Kinds of data that we do not read
  };

  /// Reads ahead until the header is whole and the first sample is known.
  explicit OrderedReader(Input input, size_t heap_bytes = kHeapBytes);

  /// Nothing at the end.
  std::optional<Record> next();

  const Header& header() const { return input_.header; }
  std::optional<Nanos> modified() const { return input_.modified; }
  const Problems& problems() const { return problems_; }
  bool has_samples() const { return samples_ > 0; }
  bool has_aux_trace() const { return has_aux_trace_; }
  /// That of the oldest record that has one.
  Nanos start_time() const { return start_time_; }

 private:
  struct Stream {
    RecordStream records;
    Nanos newest = 0;
  };

  bool is_full() const { return heap_bytes_ > heap_limit_; }
  void read_record();
  void take_tool_record(std::string_view record);
  void take_kernel_record(std::string_view record, Stream& stream);
  void note_kernel_mapping(std::string_view record);

  Input input_;
  std::vector<Stream> streams_;  // Those that have not ended
  Problems problems_;
  bool has_aux_trace_ = false;
  uint64_t samples_ = 0;
  Nanos start_time_ = 0;

  std::vector<Record> heap_;
  size_t heap_bytes_ = 0;
  size_t heap_limit_;
  uint64_t sequence_ = 0;
  Nanos forced_until_ = 0;  // The newest time that was released because the heap was full

  uint64_t rounds_ = 0;
  uint64_t samples_in_rounds_ = 0;
  Nanos newest_ = 0;
  Nanos newest_of_last_round_ = 0;
  Nanos released_until_ = 0;
};

}  // namespace candor::perf_data
