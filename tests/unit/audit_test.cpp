// How the audit explains CPU time that has no sample, and where in the run it puts it.
#include "viewer-core/ingest/audit.h"

#include <map>

#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

using CpuByGap = std::map<std::string_view, Nanos>;

CpuByGap cpu_by_gap(const Audit& audit, const Manifest& manifest) {
  CpuByGap cpu;
  for (const Unsampled& row : audit.settle(manifest)) cpu[row.gap->label] += row.cpu;
  return cpu;
}

/// One thread that was busy from 0 to 1000, of which the samples hold 600.
struct ShortRun {
  Audit audit;
  Manifest manifest{.end = 1000, .cpu = {.clock = 1000, .user = 1000}};

  ShortRun() { audit.add({.samples = {{.time = 10, .weight = 600}}, .ticks = {{.end = 1000, .cpu = 1000}}}); }
};

TEST_CASE_FIXTURE(ShortRun, "the audit does not take a wait for CPU time") {
  audit.add({.samples = {{.time = 20, .weight = 300, .kind = SampleKind::wait}}});
  CHECK(audit.sampled() == 600);
  CHECK(cpu_by_gap(audit, manifest) == CpuByGap{{kOtherGap.label, 400}});
}

TEST_CASE_FIXTURE(ShortRun, "after a loss of unknown size the audit calls the missing time lost") {
  for (const Cause cause :
       {Cause::throttled, Cause::sampling_ended, Cause::collector_died, Cause::kernel_lost}) {
    CAPTURE(describe(cause).name);
    manifest.losses = {{.cause = cause, .end = 1000}};
    CHECK(cpu_by_gap(audit, manifest) == CpuByGap{{kLostGap.label, 400}});
  }
}

TEST_CASE_FIXTURE(ShortRun, "the audit never explains more time than is missing") {
  manifest.losses = {{.cause = Cause::kernel_lost, .amount = 9, .cpu = 900, .end = 1000}};
  CHECK(cpu_by_gap(audit, manifest) == CpuByGap{{kLostGap.label, 400}});
  audit.add({.samples = {{.time = 20, .weight = 500}}});
  CHECK(cpu_by_gap(audit, manifest).empty());
}

TEST_CASE_FIXTURE(ShortRun, "the audit blames the kernel only where it could not be sampled") {
  manifest.cpu = {.clock = 1000, .user = 700, .system = 300};
  CHECK(cpu_by_gap(audit, manifest) == CpuByGap{{kKernelGap.label, 300}, {kOtherGap.label, 100}});
  manifest.run.kernel_frames = true;
  CHECK(cpu_by_gap(audit, manifest) == CpuByGap{{kOtherGap.label, 400}});
}

TEST_CASE_FIXTURE(ShortRun, "the time of a missing chunk is lost, although its ticks went with it") {
  manifest.end = 1500;
  manifest.cpu = {.clock = 1500, .user = 1500};
  manifest.losses = {{.cause = Cause::chunk_missing, .amount = 1, .start = 1000, .end = 1500}};
  CHECK(cpu_by_gap(audit, manifest) == CpuByGap{{kLostGap.label, 500}, {kOtherGap.label, 400}});
}

TEST_CASE_FIXTURE(ShortRun, "a run without resource usage is not told why time is missing") {
  manifest.cpu = {.clock = 1000};
  CHECK(audit.settle(manifest).at(0).gap == &kOtherOrKernelGap);
}

TEST_CASE("time off the clock goes to exits or to switches only as far as their counts prove it") {
  const auto explain = [](uint64_t switches, uint64_t processes, uint64_t memory, uint64_t threads = 0) {
    Audit audit;
    audit.add({.samples = {{.time = 10, .weight = kSecond}}, .ticks = {{.end = kSecond, .cpu = kSecond}}});
    CpuAccount cpu{.clock = kSecond, .user = kSecond + 100 * kMillisecond};
    cpu.switches = switches;
    cpu.peak_memory = memory;
    cpu.ended_processes = processes;
    cpu.ended_threads = threads;
    CpuByGap milliseconds = cpu_by_gap(audit, {.end = kSecond, .cpu = cpu});
    for (auto& [label, time] : milliseconds) time /= kMillisecond;
    return milliseconds;
  };
  CHECK(explain(10'000, 1, 0) == CpuByGap{{kSwitchGap.label, 99}, {kExitOrSwitchGap.label, 1}});
  CHECK(explain(25, 1, kGiB) == CpuByGap{{kExitGap.label, 99}, {kExitOrSwitchGap.label, 1}});
  CHECK(explain(10'000, 1000, 0) == CpuByGap{{kExitOrSwitchGap.label, 100}});
  CHECK(explain(25, 1, 0) == CpuByGap{{kExitGap.label, 1}, {kSwitchGap.label, 1}, {kOtherGap.label, 98}});
  CHECK(explain(10'000, 1, 0, 3000) == CpuByGap{{kExitOrSwitchGap.label, 100}});
  // Format version 1 has no counts.
  CHECK(explain(0, 0, 0) == CpuByGap{{kExitOrSwitchGap.label, 100}});
}

TEST_CASE("the audit puts missing time where the samples fall short, however long the run") {
  for (const Nanos periods : {3, 10'001}) {
    CAPTURE(periods);
    const Nanos end = 100 * periods;
    const Nanos gap_start = 100 * (periods / 2);
    Audit audit;
    for (Nanos start = 0; start < end; start += 100)
      audit.add({.samples = {{.time = start + 50, .weight = start == gap_start ? 30 : 100}},
                 .ticks = {{.start = start, .end = start + 100, .cpu = 100}}});
    const std::vector<Unsampled> rows = audit.settle({.end = end, .cpu = {.clock = end, .user = end}});
    REQUIRE(rows.size() == 1);
    CHECK(rows[0].cpu == 70);
    CHECK(rows[0].start <= gap_start);
    CHECK(rows[0].end >= gap_start + 100);
  }
}

}  // namespace
}  // namespace candor::testing
