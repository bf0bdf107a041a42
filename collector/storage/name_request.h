// The addresses of one batch that want names, module by module.
#pragma once

#include <vector>

#include "collector/storage/batch.h"

namespace candor {

struct SampledModule {
  Module module;
  NameSource source;
  std::vector<uint64_t> addresses;
};

struct NameRequest {
  std::vector<SampledModule> modules;
  double kernel_or_jit_share = 0;  // Of the batch's samples, by their innermost frame

  /// Takes over every file of `batch`, so that destroying the batch closes none.
  static NameRequest take_from(Batch& batch);

  size_t address_count() const;
  size_t memory() const;
};

}  // namespace candor
