// Choosing a sampler, and what this machine allows.
#pragma once

#include <string>
#include <vector>

#include "collector/sources/source.h"

namespace candor {

struct ChosenSampler {
  std::unique_ptr<Source> sampler;
  std::string why_not_perf;  // Empty unless `auto` has fallen back
};

/// Throws, with the cause and the cure, if no sampler that the settings permit is allowed.
ChosenSampler choose_sampler(const SamplerSettings& settings, const SampledProcess& process);

struct Capability {
  std::string name;
  bool available = false;
  std::string remedy;  // Why it is not available, and how to get it
};

struct MachineReport {
  std::vector<Capability> samplers;
  std::vector<Capability> features;
  std::vector<Capability> events;
  size_t ring_bytes = 0;  // For each CPU, at the default rate
  size_t window_bytes = 0;
  int64_t top_rate = 0;
};

/// Tries everything on a child process of its own.
MachineReport probe_machine();

}  // namespace candor
