// Samples in memory, with the tables that they refer to.
//
//   Sample --thread--> Thread
//      |----stack----> StackNode --parent--> StackNode ... --> 0
//      |                   '---location---> Location --module--> Module
//      |                                        '--python_function--> PythonFunction
//      '--region, marker_name--> MarkerName --parent--> MarkerName ... --> 0
//
// A GpuSpan refers to the same tables.
//
// Ids are positions in one Trace's tables. Entry 0 of each table means "none", or "lost to damage".
// The parent of a node, or of a marker name, has a lower id than its child.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "schemas/base/clock.h"
#include "schemas/base/interner.h"
#include "schemas/format/causes.h"
#include "schemas/format/stack_end.h"

namespace candor {

inline constexpr size_t kMaxStackFrames = 8192;
inline constexpr size_t kMaxKernelFrames = 1024;
inline constexpr size_t kMaxPythonFrames = 2048;
inline constexpr size_t kMaxCounters = 8;

/// The numbers are stored in recordings: append only.
enum class ModuleKind : uint8_t {
  lost,
  elf,               // Addresses are those of the file's symbol table.
  kernel,            // Addresses are as at run time, here and in the next two.
  anonymous,         // Code without a file, such as a JIT compiler's
  unmapped,          // Outside every known mapping
  unreadable,        // Addresses are offsets in a file that the collector could not read.
  version_1_marker,  // Only in files of format version 1, whose reader turns it into a MarkerName
  python,            // Addresses are lines of a PythonFunction; zero is an unknown one.
  gpu,               // Only in an index, where a kernel is a frame under the stack that launched it
};

struct Module {
  ModuleKind kind = ModuleKind::lost;
  std::string path;
  std::string build_id;
  uint64_t content_hash = 0;  // Of the code, beside a build id, where zero means unknown; else of the file

  /// Stored in the names file, so it must never change.
  uint64_t key() const;
  bool operator==(const Module&) const = default;
};

struct Thread {
  uint32_t pid = 0;
  uint32_t tid = 0;
  Nanos process_start = 0;
  std::string name;
  std::string process_name;
  int32_t rank = -1;
  uint32_t creator = 0;       // The id of the thread of its process that started it; zero if unknown
  uint32_t allowed_cpus = 0;  // How many CPUs it may run on; zero if unknown
  std::string program;        // The path of its process's executable; empty if unknown, like `command`
  std::string command;

  uint64_t key() const { return hash_mix(uint64_t{pid} << 32 | tid, process_start); }
  bool operator==(const Thread&) const = default;
};

/// The module of all Python frames. In a stack, they follow the interpreter's frame that runs them.
inline Module python_module() { return {ModuleKind::python, "[python]"}; }

struct PythonFunction {
  std::string name;  // Qualified, as in `Solver.step`
  std::string file;
  uint32_t first_line = 0;

  uint64_t key() const { return hash_bytes(name, hash_bytes(file, first_line)); }
  bool operator==(const PythonFunction&) const = default;
};

struct Location {
  uint32_t module = 0;
  uint64_t address = 0;  // For a caller, an address inside the call instruction
  /// Only in the Python module, where zero stands for one or more frames that are unknown.
  uint32_t python_function = 0;

  uint64_t key() const { return hash_mix(uint64_t{python_function} << 32 | module, address); }
  bool operator==(const Location&) const = default;
};

struct StackNode {
  uint32_t parent = 0;
  uint32_t location = 0;

  uint64_t key() const { return hash_mix(parent, location); }
  bool operator==(const StackNode&) const = default;
};

/// The name of a region, mark, counter or GPU kernel. One name inside two different regions is two rows.
struct MarkerName {
  uint32_t parent = 0;  // The region around a region; zero for marks and counters
  std::string name;
  uint32_t location = 0;   // If it is not zero, the function there gives the name, and `name` only its kind.
  bool is_symbol = false;  // `name` may be the mangled name of a function or a type.

  uint64_t key() const { return hash_bytes(name, uint64_t{location} << 32 | parent); }
  bool operator==(const MarkerName&) const = default;
};

/// Stands in for a marker's name that was in a damaged block.
inline constexpr const char* kDamagedMarkerName = "[damaged]";

/// The numbers are stored in recordings: append only.
enum class SampleKind : uint8_t {
  cpu,      // `weight` is CPU time.
  wait,     // `weight` is time blocked, up to `time`.
  counter,  // Only the counters count.
  // Markers, which have a `marker_name` and no stack:
  region,  // It ended at `time`, after `weight`.
  mark,
  value,
  // Others waited for `weight` for a lock that the thread held, while it had this stack.
  lock_blame,
};

inline bool is_marker(SampleKind kind) { return kind >= SampleKind::region && kind <= SampleKind::value; }
/// Whether it is one of the samples that a report counts.
inline bool is_counted(SampleKind kind) { return kind == SampleKind::cpu || kind == SampleKind::counter; }

inline constexpr Nanos kUnknownTime = -1;

struct Sample {
  Nanos time = 0;  // Stored to the microsecond, like `preempted` and `blocked`
  Nanos weight = 0;
  Nanos preempted = 0;           // Time spent waiting for a core since the thread's last sample
  Nanos blocked = kUnknownTime;  // The same for time spent blocked; for a region, see `elapsed`
  uint32_t thread = 0;
  uint32_t stack = 0;
  uint16_t cpu = 0;
  uint16_t runnable = 0;  // Threads on a core or preempted at this instant; zero if unknown
  SampleKind kind = SampleKind::cpu;
  StackEnd end = StackEnd::exact;
  bool frame_pointers = false;  // A frame was unwound without a table.
  uint32_t region = 0;          // A marker name: the thread's innermost open region
  uint32_t marker_name = 0;     // Only of a marker
  uint64_t value = 0;           // How many regions or marks it stands for, or the bits of a counter's value

  /// Of all the regions that it stands for. Thinning keeps that in `blocked`, which a region has no use for.
  Nanos elapsed() const;
  void set_elapsed(Nanos total) { blocked = total; }
  bool operator==(const Sample&) const = default;
};

/// What the kernel counted in a stretch of time, to audit the samples against.
struct Tick {
  Nanos start = 0;
  Nanos end = 0;
  Nanos cpu = 0;    // Of the whole process tree, without what was left out on request
  Nanos busy = 0;   // Time during which any thread was on a core
  Nanos brief = 0;  // CPU time that threads used after their last sample and before they ended

  /// Extends this tick to the end of `later`.
  void absorb(const Tick& later);
  bool operator==(const Tick&) const = default;
};

/// The resident size of a process, in bytes. It holds until the next reading. Zero says that it has ended.
struct MemoryReading {
  Nanos time = 0;
  uint32_t thread = 0;  // Any of the process
  uint64_t resident = 0;
  uint64_t peak = 0;  // The kernel's high-water mark so far

  bool operator==(const MemoryReading&) const = default;
};

/// The numbers are stored in recordings: append only.
enum class GpuKind : uint8_t {
  kernel,
  copy,  // Also a memset
  sync,  // A thread or a stream waited. It is not time of the device.
};

inline constexpr std::string_view kGpuKindNames[] = {"kernel", "copy", "sync"};
/// For a wait that is not for one stream, or whose device is unknown.
inline constexpr uint32_t kNoGpuId = UINT32_MAX;

/// Something that happened on one stream of a GPU.
struct GpuSpan {
  Nanos start = 0;
  Nanos length = 0;
  Nanos launched = 0;  // No later than `start`
  uint64_t count = 1;  // How many of this name it stands for, after thinning
  Nanos total = 0;     // The length of them all
  uint64_t bytes = 0;  // That they all copied
  uint32_t name = 0;   // A marker name
  uint32_t device = 0;
  uint32_t stream = 0;
  GpuKind kind = GpuKind::kernel;
  // Of the call that launched it:
  uint32_t thread = 0;
  uint32_t stack = 0;
  uint32_t region = 0;
  StackEnd end = StackEnd::exact;

  bool operator==(const GpuSpan&) const = default;
};

/// What happened, as opposed to the tables that name it.
struct Events {
  std::vector<Sample> samples;
  size_t counter_count = 0;
  std::vector<uint64_t> counters;  // `counter_count` values for each sample
  std::vector<Tick> ticks;
  std::vector<MemoryReading> memory;
  std::vector<GpuSpan> gpu;

  /// How many samples and GPU spans it has.
  size_t size() const { return samples.size() + gpu.size(); }
  void add(const Sample& sample, std::span<const uint64_t> values);
  void append(const Events& other);
  /// Keeps the memory.
  void clear();
  std::span<const uint64_t> counters_of(size_t sample) const {
    return std::span(counters).subspan(sample * counter_count, counter_count);
  }
  /// The samples at `positions`, in that order, and nothing else.
  Events pick(std::span<const uint32_t> positions) const;
  /// The positions of the samples: by kind, then by thread, then by time.
  std::vector<uint32_t> by_thread() const;
  Nanos cpu_time() const;
};

/// How much a set of samples holds, for the record of its loss.
struct Extent {
  uint64_t samples = 0;
  Nanos cpu = 0;
  Nanos start = INT64_MAX;
  Nanos end = 0;

  static Extent of(const Events& events);
  void add(const Extent& other);
  Loss as_loss(Cause cause, std::string detail = {}) const;
};

struct Trace {
  std::vector<Module> modules{1};
  std::vector<Thread> threads{1};
  std::vector<Location> locations{1};
  std::vector<StackNode> nodes{1};
  Events events;
  std::vector<MarkerName> marker_names{1};
  std::vector<PythonFunction> python_functions{1};
};

/// The tables of a trace under construction.
struct Tables {
  Interner<Module> modules;
  Interner<Thread> threads;
  Interner<Location> locations;
  Interner<StackNode> nodes;
  Interner<MarkerName> marker_names;
  Interner<PythonFunction> python_functions;

  /// Copies what `events` use from the tables of `source`, and renumbers them to match.
  void adopt(const Trace& source, Events& events);
  Trace with(Events events) const;
  void clear();
};

}  // namespace candor
