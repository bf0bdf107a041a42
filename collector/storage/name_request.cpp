#include "collector/storage/name_request.h"

namespace candor {
namespace {

bool is_kernel_or_jit(ModuleKind kind) { return kind == ModuleKind::kernel || kind == ModuleKind::anonymous; }

double share_in_kernel_or_jit(const Trace& trace) {
  size_t count = 0;
  for (const Sample& sample : trace.events.samples) {
    const Location& innermost = trace.locations[trace.nodes[sample.stack].location];
    if (is_kernel_or_jit(trace.modules[innermost.module].kind)) ++count;
  }
  return static_cast<double>(count) / static_cast<double>(trace.events.samples.size() + 1);
}

}  // namespace

NameRequest NameRequest::take_from(Batch& batch) {
  const Trace& trace = batch.trace;
  std::vector<std::vector<uint64_t>> addresses(trace.modules.size());
  for (const Location& location : trace.locations) {
    const ModuleKind kind = trace.modules[location.module].kind;
    const bool has_names = kind == ModuleKind::elf || is_kernel_or_jit(kind);
    if (has_names) addresses[location.module].push_back(location.address);
  }

  NameRequest request{.kernel_or_jit_share = share_in_kernel_or_jit(trace)};
  for (size_t id = 1; id < trace.modules.size(); ++id) {
    NameSource& source = batch.sources[id];
    if (source.file || !addresses[id].empty())
      request.modules.push_back({trace.modules[id], std::move(source), std::move(addresses[id])});
  }
  return request;
}

size_t NameRequest::address_count() const {
  size_t count = 0;
  for (const SampledModule& sampled : modules) count += sampled.addresses.size();
  return count;
}

size_t NameRequest::memory() const {
  size_t bytes = sizeof(NameRequest) + address_count() * sizeof(uint64_t);
  for (const SampledModule& sampled : modules) bytes += sizeof(SampledModule) + sampled.module.path.size();
  return bytes;
}

}  // namespace candor
