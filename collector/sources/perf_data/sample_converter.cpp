#include "collector/sources/perf_data/sample_converter.h"

#include <sys/utsname.h>

#include <bit>

#include "schemas/base/fields.h"

namespace candor::perf_data {
namespace {

// A sample that claims more is damaged, and would overflow the sums.
constexpr uint64_t kLongestClockPeriod = 3600 * kSecond;
constexpr uint64_t kLargestCount = uint64_t{1} << 48;

bool is_this_architecture(std::string_view architecture) {
  utsname system{};
  uname(&system);
  if (architecture == "arm64") architecture = "aarch64";  // simpleperf's name
  return architecture.empty() || architecture == system.machine;
}

/// `values` has a word for each bit of `mask`. We know the registers of arch::kPerfRegisterMask.
Registers read_registers(std::string_view values, uint64_t mask) {
  Registers registers;
  Fields in(values);
  for (; mask != 0; mask &= mask - 1) {
    const uint64_t bit = uint64_t{1} << std::countr_zero(mask);
    const uint64_t value = in.take_word();
    if (!(arch::kPerfRegisterMask & bit)) continue;
    const int position = std::popcount(arch::kPerfRegisterMask & (bit - 1));
    registers.set(arch::kPerfRegisters[position], value);
  }
  return registers;
}

void set_innermost(std::vector<uint64_t>& frames, uint64_t address) {
  if (frames.empty()) frames.emplace_back();
  frames.front() = address;
}

}  // namespace

SampleConverter::SampleConverter(const Header& header)
    : header_(header),
      metrics_(choose_metrics(header.events)),
      native_(is_this_architecture(header.architecture)) {}

std::optional<RawSample> SampleConverter::convert(uint16_t misc, const Origin& origin) {
  if (origin.event >= metrics_.counter_of.size()) return std::nullopt;
  const std::optional<SampleBody> body = read_sample_body(origin.body, header_.events[origin.event]);
  const bool of_clock = origin.event == metrics_.clock;
  if (!body || body->period > (of_clock ? kLongestClockPeriod : kLargestCount)) return std::nullopt;

  RawSample sample{
      .task = origin.task, .cpu = static_cast<uint16_t>(origin.cpu), .kind = SampleKind::counter};
  // With `perf record -a`, the clock also ticks on idle cores.
  const bool idle = header_.events[origin.event].samples_have(PERF_SAMPLE_TID) && origin.task.pid == kIdlePid;
  if (of_clock && !idle) {
    sample.kind = SampleKind::cpu;
    sample.weight = static_cast<Nanos>(body->period);
  }
  add_counts(origin, *body, sample);
  add_stack(misc & PERF_RECORD_MISC_CPUMODE_MASK, origin, *body, sample);
  return sample;
}

void SampleConverter::add_counts(const Origin& origin, const SampleBody& body, RawSample& sample) {
  const auto add = [&](size_t event, uint64_t count) {
    if (event >= metrics_.counter_of.size()) return;
    if (const auto counter = metrics_.counter_of[event]) sample.counters[*counter] += count;
  };
  if (body.readings.size() == 0) return add(origin.event, body.period);

  // Readings are running totals. An inherited event has one for each thread, under a single id.
  const uint32_t thread = header_.events[origin.event].attributes.inherit ? origin.task.tid : 0;
  for (size_t i = 0; i < body.readings.size(); ++i) {
    const auto [total, id] = body.readings[i];
    const std::optional<size_t> event = header_.event_with_id(id);
    if (!event) continue;
    const uint64_t before = std::exchange(last_reading_[{id, thread}], total);
    const bool thread_id_reused = total < before;
    add(*event, std::min(thread_id_reused ? total : total - before, kLargestCount));
  }
}

/// A chain is a list of addresses, innermost first, with markers that say whose the next ones are.
void SampleConverter::split_call_chain(std::string_view chain, unsigned mode) {
  kernel_frames_.clear();
  user_frames_.clear();
  uint64_t context = mode == PERF_RECORD_MISC_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
  for (Fields in(chain); in.has_more();) {
    const uint64_t entry = in.take_word();
    if (entry >= PERF_CONTEXT_MAX)
      context = entry;
    else if (context == PERF_CONTEXT_KERNEL && kernel_frames_.size() < kMaxKernelFrames)
      kernel_frames_.push_back(entry);
    else if (context == PERF_CONTEXT_USER && user_frames_.size() < kMaxStackFrames)
      user_frames_.push_back(entry);
  }
}

void SampleConverter::add_stack(unsigned mode, const Origin& origin, const SampleBody& body,
                                RawSample& sample) {
  const Event& event = header_.events[origin.event];
  split_call_chain(body.call_chain, mode);
  const bool in_kernel = mode == PERF_RECORD_MISC_KERNEL;
  const bool in_user_mode = mode == PERF_RECORD_MISC_USER;
  if (in_kernel && event.samples_have(PERF_SAMPLE_IP)) set_innermost(kernel_frames_, origin.ip);
  sample.kernel_frames = kernel_frames_;

  // With `--call-graph dwarf`, the kernel copies the stack and leaves the user's part out of the chain.
  const bool has_copy = event.samples_have(PERF_SAMPLE_STACK_USER) && user_frames_.empty() &&
                        body.register_abi != PERF_SAMPLE_REGS_ABI_NONE;
  if (has_copy && native_ && (in_kernel || in_user_mode)) {
    const Registers registers = read_registers(body.registers, event.attributes.sample_regs_user);
    if (registers.has(arch::kProgramCounter) && registers.has(arch::kStackPointer)) {
      sample.registers = registers;
      sample.foreign_abi = body.register_abi == PERF_SAMPLE_REGS_ABI_32;
      sample.stack = body.stack;
      return;
    }
  }

  const bool has_chain = !user_frames_.empty();
  const bool stacks_were_asked_for = event.samples_have(PERF_SAMPLE_CALLCHAIN);
  if (in_user_mode && event.samples_have(PERF_SAMPLE_IP)) set_innermost(user_frames_, origin.ip);
  // An address in a guest or a hypervisor must not be looked up among this process's mappings.
  if (kernel_frames_.empty() && user_frames_.empty()) user_frames_.push_back(0);
  sample.user_frames = user_frames_;

  if (!native_ && (has_copy || has_chain))
    sample.known_end = StackEnd::foreign_machine;
  else if (!has_chain && (!in_kernel || !stacks_were_asked_for))
    sample.known_end = StackEnd::not_recorded;
}

}  // namespace candor::perf_data
