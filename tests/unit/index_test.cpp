// Wall time, the audit, and the rules about names.
#include <map>

#include "collector/storage/thinning.h"
#include "schemas/elf/symbol_table.h"
#include "tests/support/near.h"
#include "tests/support/scratch.h"
#include "viewer-core/ingest/audit.h"
#include "viewer-core/ingest/wall.h"
#include "viewer-core/symbols/demangle.h"
#include "viewer-core/symbols/roles.h"

namespace candor::testing {
namespace {

constexpr uint32_t kSpinning = 9;

/// Samples of 1 ms, whose `stack` is what the thread is doing.
struct Threads {
  std::vector<Sample> samples;

  void run(uint32_t thread, uint32_t stack, int from_ms, int to_ms, uint16_t runnable, int every_ms = 1) {
    for (int ms = from_ms + every_ms; ms <= to_ms; ms += every_ms)
      samples.push_back({.time = ms * kMillisecond + thread * kMicrosecond,
                         .weight = kMillisecond,
                         .preempted = (every_ms - 1) * kMillisecond,
                         .thread = thread,
                         .stack = stack,
                         .runnable = runnable});
  }
  std::map<uint32_t, double> wall_ms() {
    std::ranges::sort(samples, {}, &Sample::time);
    std::vector<bool> useful;
    useful.reserve(samples.size());
    for (const Sample& sample : samples) useful.push_back(sample.stack != kSpinning);
    std::map<uint32_t, double> wall;
    for (size_t i = 0; const WallShare& share : WallClock(kMillisecond).weigh(samples, useful))
      wall[samples[i++].stack] += to_seconds(share.wall) * 1000;
    return wall;
  }
};

TEST_CASE(
    "a serial phase gets its wall time, whether the others sleep or spin, with or without switch records") {
  for (const bool spin : {false, true})
    for (const bool known : {false, true}) {
      Threads threads;
      for (uint32_t thread = 1; thread <= 4; ++thread) threads.run(thread, 1, 0, 300, known ? 4 : 0);
      threads.run(1, 2, 300, 400, !known ? 0 : spin ? 4 : 1);
      for (uint32_t thread = 2; spin && thread <= 4; ++thread)
        threads.run(thread, kSpinning, 300, 400, known ? 4 : 0);
      auto wall = threads.wall_ms();
      CHECK(wall[1] == near(300, relative(0.01)));
      CHECK(wall[2] == near(100, relative(0.01)));
      CHECK(wall[kSpinning] == 0);
    }
}

TEST_CASE("a thread that other programs preempt still owns that time") {
  Threads threads;
  threads.run(1, 1, 0, 300, 1, 3);
  CHECK(threads.wall_ms()[1] == near(300, relative(0.01)));
}

TEST_CASE("a thread that shares its core with a spinning one owns that time, also after thinning") {
  Threads threads;
  for (Nanos ms = 1; ms <= 20'000; ++ms) {  // They take turns of 40 ms.
    const uint32_t thread = 1 + ms / 40 % 2;
    threads.samples.push_back({.time = ms * kMillisecond,
                               .weight = kMillisecond,
                               .preempted = ms % 40 == 0 ? 40 * kMillisecond : 0,
                               .thread = thread,
                               .stack = thread == 1 ? 1 : kSpinning,
                               .runnable = 2});
  }
  CHECK(threads.wall_ms()[1] == near(20'000, relative(0.01)));
  std::mt19937_64 random(1);
  threads.samples = thin({.samples = threads.samples}, 0.15, random).samples;
  CHECK(threads.wall_ms()[1] == near(20'000, relative(0.02)));
}

TEST_CASE("the audit explains all CPU time that has no sample") {
  Audit audit;
  audit.add({.samples = {{.time = 10, .weight = 400}}, .ticks = {{0, 1000, 900, 900, 100}}});
  const Manifest manifest{.losses = {{Cause::kernel_lost, 1, 50, 20, 70}},
                          .end = 1000,
                          .cpu = {.clock = 900, .user = 700, .system = 300}};
  std::map<std::string_view, Nanos> cpu;
  for (const Unsampled& row : audit.settle(manifest)) cpu[row.gap->label] += row.cpu;
  CHECK(cpu == decltype(cpu){{kLostGap.label, 50},
                             {kExitOrSwitchGap.label, 100},
                             {kBriefGap.label, 100},
                             {kKernelGap.label, 200},
                             {kOtherGap.label, 150}});
}

TEST_CASE("time stolen by a hypervisor, or left out on request, is not the target's") {
  CHECK(CpuAccount{.clock = 1200, .user = 1000, .stolen = 250}.total() == 1000);
  CHECK(CpuAccount{.clock = 3000, .user = 1000, .stolen = 250}.total() ==
        2750);  // Children that nobody reaped
  CHECK(CpuAccount{.clock = 1000, .user = 1000, .omitted = 750}.total() == 250);
}

TEST_CASE("names are made readable") {
  CHECK(demangle("_ZN4mesh6refineEi") == "mesh::refine(int)");
  CHECK(demangle("_ZN4mesh6refineEi@plt") == "mesh::refine(int)@plt");
  CHECK(demangle("_Z5solvev._omp_fn.0") == "solve() [clone ._omp_fn.0]");
  CHECK(demangle("_ZN4core3fmt5write17h0123456789abcdefE") == "core::fmt::write");
  CHECK(demangle("_RNvCs1234_7mycrate4main") == "mycrate::main");
  for (const char* symbol : {"__mesh_MOD_refine", "mesh_mp_refine_", "_QMmeshPrefine"})
    CHECK(demangle(symbol) == "mesh::refine");
  for (const char* symbol : {"main", "f", "_Znonsense", "_mp_", "s_mp_add"})
    CHECK(demangle(symbol) == symbol);
}

TEST_CASE("runtimes are known by module, and by name where they are linked statically") {
  for (const char* module : {"libgomp.so.1.0.0", "libomp.so.5", "libiomp5.so", "libnvomp.so",
                             "libmpi.so.40.30.4", "libopen-pal.so.40", "mca_btl_vader.so", "libmpich.so.12"})
    CHECK(classify(module, "nameless").role == Role::overhead);
  CHECK(classify("app", "gomp_team_barrier_wait_end").role == Role::overhead);
  CHECK(classify("libcuda.so.1", "nameless").role == Role::gpu_wait);
  CHECK(classify("app", "cudaDeviceSynchronize").role == Role::gpu_wait);
  CHECK(classify("[kernel]", "schedule").role == Role::inherited);
  CHECK(classify("libc.so.6", "sched_yield").role == Role::overhead);
  CHECK(classify("app", "main._omp_fn.0").role == Role::work);
  CHECK(classify("libcompute.so", "solve").role == Role::work);
}

TEST_CASE("an address outside every symbol has no name") {
  SymbolTable table;
  table.add(100, 50, "outer");
  table.add(110, 5, "inner");
  table.add(200, 10, "");
  table.finish();
  const auto name = [&](uint64_t address) { return table.find(address).value_or(Symbol{0, 0, "none"}).name; };
  CHECK(name(99) == "none");
  CHECK(name(112) == "inner");
  CHECK(name(149) == "outer");
  CHECK(name(150) == "none");
  CHECK(name(205).empty());
}

}  // namespace
}  // namespace candor::testing
