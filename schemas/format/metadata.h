// What a result holds beside its samples: the manifest, and the function names that it keeps.
// recording.capnp describes each field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schemas/base/clock.h"
#include "schemas/base/units.h"
#include "schemas/elf/symbol.h"
#include "schemas/format/causes.h"
#include "schemas/format/tools.h"

namespace candor {

/// What a source of samples can do. The code that follows it asks this, and never which source it is.
struct SourceAbilities {
  bool cpu_time = true;          // Samples weigh CPU time. Otherwise only their counters count.
  bool cpu_total = true;         // The kernel's count of CPU time is known, to audit the samples against.
  bool mappings = true;          // Mappings are reported. Otherwise the host has to be asked.
  bool context_switches = true;  // Threads are seen to block and to wake.
  bool every_thread = true;      // No thread is too short-lived to be reported.

  bool operator==(const SourceAbilities&) const = default;
};

struct Run {
  uint64_t id = 0;
  std::string command;
  std::string host;
  std::string architecture;
  std::string kernel;
  std::string sampler;
  Nanos start_realtime = 0;
  Nanos start_monotonic = 0;
  Nanos period = 0;
  float cores = 0;
  uint64_t max_raw = 0;
  bool kernel_frames = false;
  bool waits = false;
  std::vector<std::string> events;
  uint32_t rank = 0;
  uint32_t ranks = 0;
  std::string job;
  std::string window;
  SourceAbilities abilities;
  float available_cores = 0;
  uint16_t vector_bits = 0;
  ToolSet traced;

  bool operator==(const Run&) const = default;
};

/// The most threads that can be on a core at once, given `Run::cores`.
int whole_cores(double cores);

struct CpuAccount {
  Nanos clock = 0;
  Nanos user = 0;
  Nanos system = 0;
  Nanos stolen = 0;
  Nanos omitted = 0;
  uint64_t switches = 0;  // Zero if unknown, and then so is the rest
  uint64_t peak_memory = 0;
  uint64_t ended_processes = 0;
  uint64_t ended_threads = 0;

  /// The best figure for the CPU time that should have been sampled.
  Nanos total() const;
  /// The part of the machine's stolen time that a hypervisor took from these processes.
  Nanos own_stolen() const;
  /// The same, for each second that it left them.
  double stolen_ratio() const;
  bool operator==(const CpuAccount&) const = default;
};

struct Manifest {
  uint64_t revision = 0;
  Run run;
  std::vector<Loss> losses;
  uint32_t first_sequence = 0;
  uint32_t end_sequence = 0;
  bool closed = false;
  Nanos end = 0;
  int exit_code = 0;
  int signal = 0;
  uint64_t bytes_offered = 0;
  CpuAccount cpu;
  uint64_t names_bytes = 0;
  std::vector<float> counter_scales;
  float pace = 0;
  ToolSet annotated;

  bool operator==(const Manifest&) const = default;
};

/// While recording, the manifest file is two slots of this size, written in turn.
inline constexpr size_t kManifestSlotBytes = 8 * kKiB;

std::string encode_manifest(const Manifest& manifest);
/// The newest intact manifest in a file's bytes. Throws NewerFormat.
std::optional<Manifest> decode_manifest(std::string_view bytes);

inline constexpr size_t kMaxNamesFileBytes = 64 * kMiB;

/// One record of the names file, which is any number of them end to end.
std::string encode_names(uint64_t module_key, const std::vector<Symbol>& symbols);

struct KeptNames {
  std::unordered_map<uint64_t, std::vector<Symbol>> by_module;  // Sorted by start
  bool damaged = false;
};
KeptNames decode_names(std::string_view bytes);

}  // namespace candor
