// The numbers of the perf.data format that linux/perf_event.h lacks, or has only in newer versions.
// The format is described in Linux's tools/perf/Documentation/perf.data-file-format.txt.
//
//   file:       FileHeader | attributes | records | table of features | features
//   pipe:       magic, size | records, which begin with the attributes and the features
//   directory:  `data` is a file as above; `data.0`, `data.1`, ... hold only records
#pragma once

#include <linux/perf_event.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace candor::perf_data {

inline constexpr std::string_view kMagic = "PERFILE2";
inline constexpr std::string_view kSwappedMagic = "2ELIFREP";
inline constexpr std::string_view kFirstVersionMagic = "PERFFILE";
inline constexpr uint64_t kPipeHeaderBytes = 16;

struct Section {
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct FileHeader {
  std::array<char, 8> magic{};
  uint64_t size = 0;
  uint64_t attribute_size = 0;
  Section attributes;
  Section records;
  Section event_types;
  std::array<uint64_t, 4> feature_bits{};
};

enum Feature : uint8_t {
  kBuildIds = 2,
  kHostName = 3,
  kKernelRelease = 4,
  kArchitecture = 6,
  kCpuCount = 7,
  kCommandLine = 11,
  kEventNames = 12,
  kStatCounts = 19,
  kDirectoryFormat = 24,
};

/// Records that the tools add to the kernel's.
enum ToolRecord : uint16_t {
  kFirstToolRecord = 64,
  kAttributeRecord = 64,
  kTracingDataRecord = 66,  // Followed by bytes that its size does not count
  kBuildIdRecord = 67,
  kFinishedRoundRecord = 68,
  kAuxTraceInfoRecord = 70,
  kAuxTraceRecord = 71,  // Followed by bytes that its size does not count
  kFeatureRecord = 80,
  kCompressedRecord = 81,
  kPaddedCompressedRecord = 83,
  kFirstSimpleperfRecord = 32769,  // From here on, `misc` holds the upper half of the size.
  kSimpleperfEventIdRecord = 32774,
};

inline constexpr uint32_t kDeferredCallChainRecord = 22;

inline constexpr uint16_t kMiscMappingHasBuildId = 1 << 14;
inline constexpr uint16_t kMiscBuildIdHasSize = 1 << 15;
inline constexpr uint16_t kMiscLostByFilter = 1 << 15;

inline constexpr uint64_t kReadLostCount = 1 << 4;
inline constexpr uint64_t kBranchHardwareIndex = 1 << 17;
inline constexpr uint64_t kBranchCounters = 1 << 19;

inline constexpr size_t kMaxBuildIdBytes = 20;

}  // namespace candor::perf_data
