// Makes a RawSample of a sample record: its weight, its counters, and whatever it has of a stack.
#pragma once

#include <map>
#include <vector>

#include "collector/sources/perf_data/metrics.h"
#include "collector/sources/perf_data/record_layout.h"
#include "collector/sources/source.h"

namespace candor::perf_data {

inline constexpr uint32_t kIdlePid = 0;

class SampleConverter {
 public:
  explicit SampleConverter(const Header& header);

  /// Without its time. It is valid until the next call, and as long as the record is. Nothing if the record
  /// is malformed.
  std::optional<RawSample> convert(uint16_t misc, const Origin& origin);

  const Metrics& metrics() const { return metrics_; }
  /// Whether the recording is of the architecture whose registers and code we can unwind.
  bool is_native() const { return native_; }

 private:
  void add_counts(const Origin& origin, const SampleBody& body, RawSample& sample);
  void add_stack(unsigned mode, const Origin& origin, const SampleBody& body, RawSample& sample);
  void split_call_chain(std::string_view chain, unsigned mode);

  const Header& header_;
  const Metrics metrics_;
  const bool native_;
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> last_reading_;  // By event id and thread
  std::vector<uint64_t> kernel_frames_;
  std::vector<uint64_t> user_frames_;
};

}  // namespace candor::perf_data
