// Writes perf.data by hand, for what perf cannot be made to record on the machine of the tests.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <vector>

namespace candor::testing::perf_bytes {

template <class... T>
std::string bytes_of(const T&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

inline std::string words(const std::vector<uint64_t>& values) {
  std::string bytes;
  for (const uint64_t value : values) bytes += bytes_of(value);
  return bytes;
}

/// With a zero after it, and padded to whole words.
inline std::string padded(std::string text) {
  text.resize(text.size() / 8 * 8 + 8);
  return text;
}

inline std::string make_record(uint32_t type, uint16_t misc, const std::string& body) {
  return bytes_of(perf_event_header{type, misc, static_cast<uint16_t>(8 + body.size())}) + body;
}

inline constexpr uint64_t kFields =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
inline constexpr uint32_t kPid = 77;
inline constexpr uint64_t kPeriod = 1'000'000;

inline perf_event_attr make_event(uint32_t type = PERF_TYPE_SOFTWARE,
                                  uint64_t config = PERF_COUNT_SW_CPU_CLOCK, uint64_t more_fields = 0) {
  perf_event_attr event{.type = type, .size = sizeof event, .config = config};
  event.sample_period = kPeriod;
  event.sample_type = kFields | more_fields;
  event.sample_id_all = 1;
  return event;
}

/// `rest` is what follows the period. Events have the ids 1, 2, ...
inline std::string sample_at(uint64_t time, uint64_t id = 1, const std::string& rest = "",
                             uint16_t mode = PERF_RECORD_MISC_USER, uint32_t pid = kPid) {
  constexpr uint64_t kAddress = 0x1234;
  return make_record(PERF_RECORD_SAMPLE, mode, bytes_of(id, kAddress, pid, pid, time, kPeriod) + rest);
}

/// Any record of the kernel's but a sample.
inline std::string side_record(uint32_t type, uint64_t time, const std::string& body, uint16_t misc = 0) {
  return make_record(type, misc, body + bytes_of(kPid, kPid, time, uint64_t{1}));
}

inline std::string end_of_round() { return make_record(68, 0, ""); }

inline std::string text_feature(uint64_t feature, const std::string& text) {
  const std::string body = padded(text);
  return make_record(80, 0, bytes_of(feature, static_cast<uint32_t>(body.size())) + body);
}

inline std::string pipe_of(const std::vector<perf_event_attr>& events, const std::string& records) {
  std::string bytes = "PERFILE2" + words({16});
  for (uint64_t id = 1; const perf_event_attr& event : events)
    bytes += make_record(64, 0, bytes_of(event, id++));
  return bytes + records;
}

/// It has no features.
inline std::string file_of(const std::vector<perf_event_attr>& events, const std::string& records) {
  constexpr uint64_t kHeaderBytes = 104;
  constexpr uint64_t kEntryBytes = sizeof(perf_event_attr) + 16;
  std::string ids;
  std::string table;
  for (uint64_t id = 1; const perf_event_attr& event : events) {
    table += bytes_of(event) + words({kHeaderBytes + ids.size(), 8});
    ids += words({id++});
  }
  const uint64_t table_offset = kHeaderBytes + ids.size();
  const std::string sections =
      words({table_offset, table.size(), table_offset + table.size(), records.size(), 0, 0});
  return "PERFILE2" + words({kHeaderBytes, kEntryBytes}) + sections + words({0, 0, 0, 0}) + ids + table +
         records;
}

}  // namespace candor::testing::perf_bytes
