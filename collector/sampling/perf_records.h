// Turns the kernel's records into calls on a SampleSink. It needs only bytes, 8-byte aligned.
#pragma once

#include <linux/perf_event.h>

#include <string_view>

#include "collector/sampling/sampler.h"

namespace candor {

/// What every record carries: at the start of a sample, and at the end of any other.
inline constexpr uint64_t kRecordFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
inline constexpr uint64_t kSampleFields =
    kRecordFields | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

/// Zero for a record that is too short to have one.
Nanos record_time(std::string_view record);

/// What the parser knows about the ring that a record came from.
struct RecordSource {
  uint16_t cpu = 0;
  Nanos period = 0;
};

struct ParsedRecord {
  bool malformed = false;
  uint64_t lost = 0;  // Records that the kernel says it dropped before this one
};

ParsedRecord dispatch_record(std::string_view record, const RecordSource& source, SampleSink& sink);

}  // namespace candor
