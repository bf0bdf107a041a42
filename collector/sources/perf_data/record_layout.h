// Finds the fields of the kernel's records. Which of them a record has depends on its event's attributes,
// and which event it belongs to is itself one of the fields.
#pragma once

#include <optional>
#include <string_view>

#include "collector/host/host.h"
#include "collector/sources/perf_data/header.h"

namespace candor::perf_data {

/// The fields that say whose record it is. They begin a sample, and end any other record.
struct Origin {
  size_t event = 0;  // A position in Header::events
  TaskId task;
  Nanos time = 0;  // Zero if the event has no times, or if perf made the record up from /proc
  uint32_t cpu = 0;
  uint64_t ip = 0;        // Only in samples
  std::string_view body;  // What the record holds beside these fields
};

/// Nothing if the record is malformed, or of an unknown event.
std::optional<Origin> read_origin(std::string_view record, const Header& header);

/// The counts of a group of events, or of one, as read when the sample was taken.
class CounterReadings {
 public:
  struct Reading {
    uint64_t count = 0;
    uint64_t id = 0;
  };

  CounterReadings() = default;
  CounterReadings(std::string_view entries, size_t entry_bytes, size_t id_offset)
      : entries_(entries), entry_bytes_(entry_bytes), id_offset_(id_offset) {}

  size_t size() const { return entries_.size() / entry_bytes_; }
  Reading operator[](size_t position) const;

 private:
  std::string_view entries_;
  size_t entry_bytes_ = 1;
  size_t id_offset_ = 0;
};

/// The rest of a sample. The arrays are of 64-bit words, which need not be aligned.
struct SampleBody {
  uint64_t period = 0;
  CounterReadings readings;
  std::string_view call_chain;
  uint64_t register_abi = PERF_SAMPLE_REGS_ABI_NONE;
  std::string_view registers;  // One for each bit of `sample_regs_user`
  std::string_view stack;
};

std::optional<SampleBody> read_sample_body(std::string_view body, const Event& event);

/// Of an MMAP or MMAP2 record, without its time. It has an inode, or a build id, or neither.
std::optional<MappingEvent> read_mapping(std::string_view record);

/// What each sample of the event stands for, if samples do not say.
uint64_t nominal_period(const Event& event);
bool is_clock(const Event& event);

}  // namespace candor::perf_data
