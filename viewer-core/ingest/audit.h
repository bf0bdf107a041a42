// Reconciles a recording's samples with the CPU time that the kernel counted.
//
// The kernel's total less the samples' weights is CPU time without a sample. Each known reason takes its part
// of that in turn, the best measured first:
//
//   1. losses that know their CPU time    4. threads that ended between samples
//   2. damaged or missing chunks          5. kernel time, where it was not sampled
//   3. process exits, context switches    6. whatever is left, whose cause is unknown
//
// No reason gets more than is left, so samples and gaps add up to the total. A loss keeps its own time range.
// The other gaps are spread over the ticks, in proportion to how far each tick's samples fall short of its
// clock.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "schemas/format/metadata.h"
#include "schemas/format/trace.h"

namespace candor {

/// Why CPU time has no sample.
struct Gap {
  std::string_view label;
  std::string_view remedy;
};

inline constexpr Gap kLostGap{"[unsampled: lost]", ""};
inline constexpr Gap kExitGap{
    "[unsampled: process exit]",
    "The kernel stops sampling a process before it frees its memory: start fewer processes."};
inline constexpr Gap kBriefGap{
    "[unsampled: short threads]",
    "Threads ended within one sampling period: raise --rate until they last several."};
inline constexpr Gap kKernelGap{
    "[unsampled: kernel]",
    "Kernel time is sampled only with privilege: record as root or with CAP_PERFMON, "
    "or set kernel.perf_event_paranoid=1. --sampler ptrace charges it to the calling code."};
inline constexpr Gap kSwitchGap{
    "[unsampled: context switches]",
    "The kernel does not sample while it puts a thread to sleep or wakes it: block less often."};
inline constexpr Gap kExitOrSwitchGap{"[unsampled: exits or switches]",
                                      "The kernel samples neither context switches nor the end of a thread "
                                      "or process, and either could be the cause."};
inline constexpr Gap kOtherGap{"[unsampled: other]", "The cause is unknown."};
inline constexpr Gap kOtherOrKernelGap{kOtherGap.label,
                                       "The cause is unknown. It may be kernel time, which is sampled only "
                                       "with privilege, and is counted only when "
                                       "a command that collect has started ends."};

inline constexpr const Gap* kGaps[] = {&kLostGap,   &kExitGap,         &kBriefGap, &kKernelGap,
                                       &kSwitchGap, &kExitOrSwitchGap, &kOtherGap, &kOtherOrKernelGap};

struct Unsampled {
  const Gap* gap;
  Nanos start;
  Nanos end;
  Nanos cpu;
  Nanos wall;  // An estimate
};

class Audit {
 public:
  /// The samples are in order of time.
  void add(const Events& events);
  /// Together with the samples, these add up to the kernel's total, unless the samples exceed it.
  std::vector<Unsampled> settle(const Manifest& manifest) const;
  Nanos sampled() const { return sampled_; }

 private:
  struct Period {
    Tick tick;
    Nanos sampled = 0;
  };

  void halve_periods();
  void spread(const Gap& gap, Nanos cpu, Nanos end, std::vector<Unsampled>& rows) const;

  std::vector<Period> periods_;
  Nanos sampled_ = 0;
};

/// The note `time_stolen`, if a hypervisor took enough from the program to distort its wall time.
std::optional<Loss> notable_steal_time(const CpuAccount& account);

}  // namespace candor
