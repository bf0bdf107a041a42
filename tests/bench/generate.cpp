// generate DIR RANKS THREADS SAMPLES STACKS MODULE...: a made-up result, written by the collector's own
// writer. Each rank has SAMPLES samples of 1 ms, over STACKS distinct stacks of real addresses in the
// modules. With 0 ranks it is a plain recording.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "collector/storage/result_folder.h"
#include "collector/storage/writer.h"
#include "schemas/base/error.h"
#include "schemas/elf/symbol_table.h"

namespace candor {
namespace {

constexpr size_t kBatchSamples = 20'000;
constexpr uint32_t kTrunkDepth = 10;
constexpr uint32_t kFanOut = 4;

struct Program {
  Trace tables;
  std::vector<NameSource> sources{1};
  uint32_t first_leaf = 0;
};

/// A trunk of frames, and on it a tree with `stacks` leaves. Ten stacks share an address on average.
Program invent_program(size_t stacks, std::span<char*> paths, std::mt19937_64& random) {
  Program program;
  Trace& tables = program.tables;
  for (const char* path : paths) {
    const auto file = ElfFile::open(Fd::open_regular(path), ElfFile::Access::read);
    const std::vector<Symbol> functions = file ? frame_ranges(*file) : std::vector<Symbol>();
    if (functions.empty()) throw Error(fmt::format("{} has no functions", path));
    const std::string id = file->build_id();
    for (size_t count = stacks / 10 / paths.size() + 8; count > 0; --count) {
      const Symbol& function = functions[random() % functions.size()];
      tables.locations.push_back(
          {static_cast<uint32_t>(tables.modules.size()), function.start + random() % function.size});
    }
    tables.modules.push_back({ModuleKind::elf, path, id, id.empty() ? file->content_hash() : 0});
    program.sources.push_back({file->file(), file->file()->version()});
  }
  const size_t inner = stacks / (kFanOut - 1) + 1;
  program.first_leaf = kTrunkDepth + inner;
  const size_t locations = tables.locations.size() - 1;
  for (uint32_t id = 1; id < program.first_leaf + stacks; ++id) {
    const uint32_t parent = id <= kTrunkDepth ? id - 1 : kTrunkDepth + (id - kTrunkDepth - 1) / kFanOut;
    tables.nodes.push_back(
        {parent, static_cast<uint32_t>(1 + (hash_mix(parent, 1) % locations + id) % locations)});
  }
  return program;
}

void write_recording(const std::string& folder, const Run& run, const Program& program, size_t samples,
                     std::mt19937_64& random) {
  Log log("generate");
  Ledger ledger(claim_result_folder(folder, true, log), run);
  Writer writer(folder, LimitPolicy::stop, ledger, {.queue_bytes = SIZE_MAX, .wait_for_room = true});
  const size_t threads = program.tables.threads.size() - 1;
  const size_t stacks = program.tables.nodes.size() - program.first_leaf;
  Nanos end = 0;
  for (size_t done = 0; done < samples;) {
    Events events;
    const Nanos start = end;
    for (; done < samples && events.samples.size() < kBatchSamples; ++done) {
      // Every stack occurs once, and then some far more often than others.
      const double skewed = std::pow(std::uniform_real_distribution()(random), 6);
      const size_t leaf = done < stacks ? done : static_cast<size_t>(skewed * static_cast<double>(stacks));
      end = static_cast<Nanos>(done / threads + 1) * kMillisecond;
      events.add({.time = end,
                  .weight = kMillisecond,
                  .thread = static_cast<uint32_t>(1 + done % threads),
                  .stack = static_cast<uint32_t>(program.first_leaf + leaf),
                  .cpu = static_cast<uint16_t>(done % threads),
                  .runnable = static_cast<uint16_t>(threads)},
                 {});
    }
    events.ticks.push_back({start, end, events.cpu_time(), end - start});
    Tables tables;
    tables.adopt(program.tables, events);
    Batch batch{tables.with(std::move(events))};
    for (const Module& module : batch.trace.modules)
      batch.sources.push_back(program.sources[std::ranges::find(program.tables.modules, module) -
                                              program.tables.modules.begin()]);
    writer.submit(std::move(batch));
  }
  writer.finish();
  ledger.update([&](Manifest& manifest) {
    manifest.end = end;
    manifest.cpu.clock = manifest.cpu.user = static_cast<Nanos>(samples) * kMillisecond;
  });
  if (!ledger.close()) throw_system_error("cannot close the recording");
}

void generate(std::span<char*> arguments) {
  if (arguments.size() < 6) throw Error("usage: generate DIR RANKS THREADS SAMPLES STACKS MODULE...");
  const auto number = [&](size_t position) {
    return static_cast<uint32_t>(parse_count(arguments[position]));
  };
  std::mt19937_64 random(1);
  Program program = invent_program(number(4), arguments.subspan(5), random);
  for (uint32_t tid = 100; tid < 100 + number(2); ++tid)
    program.tables.threads.push_back({100, tid, 1, fmt::format("worker {}", tid - 100), "made-up"});
  Run run{.command = "made-up",
          .sampler = "perf",
          .start_realtime = now(CLOCK_REALTIME),
          .period = kMillisecond,
          .cores = static_cast<float>(number(2)),
          .max_raw = 16 * kGiB,
          .kernel_frames = true,
          .ranks = number(1),
          .job = std::to_string(now())};
  do {
    run.id = hash_mix(run.start_realtime, run.rank);
    run.host = fmt::format("node{}", run.rank);
    write_recording(run.ranks > 0 ? rank_folder(arguments[0], run.rank) : arguments[0], run, program,
                    number(3), random);
  } while (++run.rank < run.ranks);
}

}  // namespace
}  // namespace candor

int main(int argc, char** argv) {
  try {
    candor::generate({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "generate: %s\n", error.what());
    return 1;
  }
}
