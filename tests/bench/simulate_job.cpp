// simulate_job DIR RANKS SAMPLES: the result of a made-up MPI job, with SAMPLES samples of 1 ms in each rank.
//
// After MPI_Init, it repeats a step of 200 ms. All ranks compute for 120 ms, in 200 functions with 2,400
// addresses. Every 16th rank then spends 20 ms in `apply_boundary`, and one outlier 60 ms in `refine_mesh`.
// The rest of the step is in MPI_Allreduce. A host has 128 ranks. It prints the outlier's rank.
#include <fmt/format.h>

#include <cmath>
#include <filesystem>
#include <random>

#include "schemas/base/error.h"
#include "schemas/format/chunk.h"
#include "schemas/format/layout.h"

namespace candor {
namespace {

// In samples
constexpr uint32_t kStart = 50;
constexpr uint32_t kStep = 200;
constexpr uint32_t kCommonWork = 120;
constexpr uint32_t kBoundaryWork = 20;
constexpr uint32_t kOutliersWork = 60;
constexpr uint32_t kBlock = 400;
constexpr uint32_t kChunk = 60'000;

constexpr uint32_t kRanksPerBoundaryRank = 16;
constexpr uint32_t kRanksPerHost = 128;
constexpr uint32_t kPhases = 10;
constexpr uint32_t kKernelsPerPhase = 20;
constexpr uint32_t kAddressesPerFunction = 12;
constexpr uint64_t kFunctionBytes = 256;
constexpr uint32_t kProgram = 1;
constexpr uint32_t kMpiLibrary = 2;

using Stacks = std::vector<uint32_t>;

class Program {
 public:
  Program() {
    tables_.modules.push_back({ModuleKind::elf, "/made-up/solver", "solver"});
    tables_.modules.push_back({ModuleKind::elf, "/made-up/libmpi.so.40", "libmpi"});
    const Stacks main = add_function(kProgram, "main", 0);
    starting = add_function(kMpiLibrary, "PMPI_Init", main[0]);
    const Stacks step = add_function(kProgram, "time_step", main[1]);
    for (uint32_t phase = 0; phase < kPhases; ++phase) {
      const Stacks sites = add_function(kProgram, fmt::format("phase_{}", phase), step[0]);
      for (uint32_t kernel = 0; kernel < kKernelsPerPhase; ++kernel) {
        const std::string name = fmt::format("kernel_{}_{}", phase, kernel);
        const Stacks inside = add_function(kProgram, name, sites[kernel % sites.size()]);
        computing.insert(computing.end(), inside.begin(), inside.end());
      }
    }
    boundary = add_function(kProgram, "apply_boundary", step[1]);
    refining = add_function(kProgram, "refine_mesh", step[2]);
    const Stacks call = add_function(kMpiLibrary, "PMPI_Allreduce", step[3]);
    waiting = add_function(kMpiLibrary, "wait_for_request", call[0]);
    tables_.threads.push_back({100, 100, 1, "solver", "solver"});
  }

  const Trace& tables() const { return tables_; }
  std::string names() const {
    return encode_names(tables_.modules[kProgram].key(), symbols_[kProgram]) +
           encode_names(tables_.modules[kMpiLibrary].key(), symbols_[kMpiLibrary]);
  }

  Stacks starting, computing, boundary, refining, waiting;

 private:
  /// Returns a stack for each of its addresses.
  Stacks add_function(uint32_t module, const std::string& name, uint32_t caller) {
    const uint64_t start = (symbols_[module].size() + 1) * kFunctionBytes;
    symbols_[module].push_back({start, kFunctionBytes, name});
    Stacks stacks;
    for (uint32_t offset = 0; offset < kAddressesPerFunction; ++offset) {
      stacks.push_back(tables_.nodes.size());
      tables_.nodes.push_back({caller, static_cast<uint32_t>(tables_.locations.size())});
      tables_.locations.push_back({module, start + offset});
    }
    return stacks;
  }

  Trace tables_;
  std::array<std::vector<Symbol>, kMpiLibrary + 1> symbols_;
};

uint32_t outlier_of(uint32_t ranks) { return (ranks * 3 / 7) | 1; }

const Stacks& activity(const Program& program, const Run& run, uint32_t sample) {
  if (sample < kStart) return program.starting;
  const uint32_t in_step = (sample - kStart) % kStep;
  if (in_step < kCommonWork) return program.computing;
  if (run.rank == outlier_of(run.ranks) && in_step < kCommonWork + kOutliersWork) return program.refining;
  if (run.rank % kRanksPerBoundaryRank == 0 && in_step < kCommonWork + kBoundaryWork) return program.boundary;
  return program.waiting;
}

Events sample_block(const Program& program, const Run& run, uint32_t first, uint32_t end,
                    std::mt19937_64& random) {
  Events events;
  for (uint32_t sample = first; sample < end; ++sample) {
    const Stacks& stacks = activity(program, run, sample);
    const double skewed = std::pow(std::uniform_real_distribution()(random), 2);
    events.add({.time = sample * kMillisecond + kMillisecond / 2,
                .weight = kMillisecond,
                .blocked = 0,
                .thread = 1,
                .stack = stacks[static_cast<size_t>(skewed * static_cast<double>(stacks.size()))],
                .cpu = static_cast<uint16_t>(run.rank % kRanksPerHost),
                .runnable = 1},
               {});
  }
  const Nanos length = events.cpu_time();
  events.ticks.push_back({first * kMillisecond, end * kMillisecond, length, length});
  return events;
}

void write_file(const std::string& path, std::string_view bytes) {
  if (!Fd::open(path, O_WRONLY | O_CREAT | O_TRUNC).write_at(0, bytes))
    throw_system_error(fmt::format("cannot write '{}'", path));
}

void write_rank(const std::string& folder, const Program& program, const Run& run, uint32_t samples) {
  std::filesystem::create_directories(folder + "/" + layout::kRaw);
  std::mt19937_64 random(run.rank);
  Manifest manifest{.run = run, .closed = true, .end = samples * kMillisecond};
  for (uint32_t first = 0; first < samples; ++manifest.end_sequence) {
    const uint32_t sequence = manifest.end_sequence;
    const uint32_t chunk_end = std::min(first + kChunk, samples);
    ChunkWriter writer(run, {run.id, sequence, sequence});
    std::string bytes;
    for (uint32_t end = first; end < chunk_end; first = end) {
      end = std::min(first + kBlock, chunk_end);
      bytes +=
          writer.encode(program.tables(), sample_block(program, run, first, end, random), end == chunk_end);
    }
    write_file(fmt::format("{}/{}/{}", folder, layout::kRaw, layout::chunk_name(sequence)), bytes);
  }
  const std::string names = program.names();
  write_file(folder + "/" + layout::kNames, names);
  manifest.names_bytes = names.size();
  manifest.cpu.clock = manifest.cpu.user = manifest.end;
  write_file(folder + "/" + layout::kManifest, encode_manifest(manifest));
}

void simulate(std::span<char*> arguments) {
  if (arguments.size() != 3) throw Error("usage: simulate_job DIR RANKS SAMPLES");
  const Program program;
  Run run{.command = "solver",
          .sampler = "perf",
          .start_realtime = now(CLOCK_REALTIME),
          .period = kMillisecond,
          .cores = 1,
          .max_raw = kGiB,
          .kernel_frames = true,
          .ranks = static_cast<uint32_t>(parse_count(arguments[1])),
          .job = std::to_string(now()),
          .available_cores = kRanksPerHost};
  for (; run.rank < run.ranks; ++run.rank) {
    run.id = hash_mix(run.start_realtime, run.rank);
    run.host = fmt::format("node{}", run.rank / kRanksPerHost);
    write_rank(fmt::format("{}/{}{}", arguments[0], layout::kRankPrefix, run.rank), program, run,
               parse_count(arguments[2]));
  }
  fmt::print("outlier {}\n", outlier_of(run.ranks));
}

}  // namespace
}  // namespace candor

int main(int argc, char** argv) {
  try {
    candor::simulate({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "simulate_job: %s\n", error.what());
    return 1;
  }
}
