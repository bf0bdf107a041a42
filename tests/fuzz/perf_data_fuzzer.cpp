// Fuzzes the reader of perf.data. The input is a file as it is, or else the recipe for one with a sound
// header and framing, so that a short run reaches the records' fields too.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "collector/sources/perf_data/perf_data_source.h"
#include "tests/support/null_sink.h"
#include "tests/support/perf_data_builder.h"

namespace candor::testing::perf_bytes {
namespace {

/// Reads all that it is given, so that the sanitizer sees a span that reaches too far.
struct CheckingSink : NullSink {
  void on_sample(const RawSample& sample) override {
    if (sample.time < std::exchange(time, sample.time) || sample.weight < 0) std::abort();
    hash = hash_bytes(std::string(sample.stack), hash);
    for (const uint64_t frame : sample.kernel_frames) hash ^= frame;
    for (const uint64_t frame : sample.user_frames) hash ^= frame;
  }
  void on_mapping(const MappingEvent& mapping) override {
    hash = hash_bytes(std::string(mapping.path) + std::string(mapping.build_id), hash);
  }
  void on_name(Nanos, TaskId, std::string_view name, bool) override {
    hash = hash_bytes(std::string(name), hash);
  }

  Nanos time = 0;
  uint64_t hash = 0;
};

std::string follow_recipe(FuzzedDataProvider& recipe) {
  std::vector<perf_event_attr> events(recipe.ConsumeIntegralInRange(1, 3));
  for (perf_event_attr& event : events) {
    event = make_event(recipe.ConsumeBool(), recipe.ConsumeIntegralInRange(0, 9));
    event.sample_type ^= recipe.ConsumeIntegralInRange(0, 0x1ffff);
    event.read_format = recipe.ConsumeIntegral<uint8_t>();
    event.branch_sample_type = uint64_t{recipe.ConsumeIntegral<uint8_t>()} << 16;
    event.sample_regs_user = recipe.ConsumeIntegral<uint16_t>();
    event.freq = recipe.ConsumeBool();
  }
  const auto write = recipe.ConsumeBool() ? file_of : pipe_of;
  std::string records;
  while (recipe.remaining_bytes() > 0) {
    const auto type = recipe.PickValueInArray<uint32_t>(
        {1, 2, 3, 4, 5, 7, 9, 10, 13, 64, 66, 67, 68, 71, 80, 81, 83, 32774});
    const auto misc = recipe.ConsumeIntegral<uint16_t>();
    records += make_record(type, misc, recipe.ConsumeRandomLengthString(1024));
  }
  return write(events, records);
}

}  // namespace
}  // namespace candor::testing::perf_bytes

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace candor;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  FuzzedDataProvider recipe(data, size);
  if (!bytes.starts_with(perf_data::kMagic)) bytes = testing::perf_bytes::follow_recipe(recipe);

  std::optional<perf_data::PerfDataSource> source;
  try {
    source.emplace(perf_data::open_input(Fd::holding(bytes)), 2 * kKiB);
  } catch (const Error&) {
    return 0;  // Only opening may fail.
  }
  Run run;
  testing::perf_bytes::CheckingSink sink;
  source->describe(run);
  while (!source->at_end()) source->drain(sink);
  source->stop(sink);
  return 0;
}
