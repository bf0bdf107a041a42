// The reader of perf.data, on recordings that are written by hand.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zstd.h>

#include <random>

#include "collector/sources/perf_data/kernel_symbols.h"
#include "collector/sources/perf_data/perf_data_source.h"
#include "tests/support/null_sink.h"
#include "tests/support/perf_data_builder.h"
#include "tests/support/scratch.h"

namespace candor::testing::perf_bytes {
namespace {

struct Replay : NullSink {
  explicit Replay(const std::string& bytes, size_t heap_bytes = kMiB) {
    perf_data::PerfDataSource source(perf_data::open_input(Fd::holding(bytes)), heap_bytes);
    source.describe(run);
    while (!source.at_end()) source.drain(*this);
    source.stop(*this);
  }

  void on_sample(const RawSample& sample) override {
    samples.push_back(sample);
    times.push_back(sample.time);
    stacks.push_back(fmt::format("{:x} | {:x} | {}", fmt::join(sample.kernel_frames, " "),
                                 fmt::join(sample.user_frames, " "), sample.stack));
    story += "sample ";
  }
  void on_mapping(const MappingEvent& mapping) override { story += fmt::format("map:{} ", mapping.path); }
  void on_fork(Nanos, TaskId, TaskId) override { story += "fork "; }
  void on_name(Nanos, TaskId, std::string_view name, bool is_exec) override {
    story += fmt::format("{}:{} ", is_exec ? "exec" : "name", name);
  }
  void on_exit(Nanos, TaskId) override { story += "exit "; }
  void on_loss(Loss loss) override {
    amounts[loss.cause] += loss.amount;
    details += loss.detail;
  }

  Run run;
  std::vector<RawSample> samples;  // Their spans are no longer valid.
  std::vector<Nanos> times;
  std::vector<std::string> stacks;
  std::string story;
  std::map<Cause, uint64_t> amounts;
  std::string details;
};

std::string refusal_of(const std::string& bytes) {
  try {
    const Replay replay(bytes);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

std::string samples_from(uint64_t first, uint64_t count) {
  std::string records;
  for (uint64_t time = first; time < first + count; ++time) records += sample_at(time);
  return records;
}

TEST_CASE("perf.data: records are put in order across one round") {
  const std::string records = sample_at(10) + sample_at(40) + end_of_round() + sample_at(20) + sample_at(60) +
                              end_of_round() + sample_at(50) + end_of_round();
  for (const auto write : {file_of, pipe_of}) {
    const Replay replay(write({make_event()}, records));
    CHECK(replay.times == std::vector<Nanos>{10, 20, 40, 50, 60});
    CHECK(replay.run.start_monotonic == 10);
    CHECK(replay.amounts.empty());
  }
}

TEST_CASE("perf.data: without rounds memory is bounded, and what comes too late is reported") {
  const std::string file = file_of({make_event()}, samples_from(100, 1000) + sample_at(50));
  CHECK(Replay(file).times.front() == 50);

  const Replay tight(file, 4 * kKiB);
  CHECK(tight.times.size() == 1001);
  CHECK(std::ranges::is_sorted(tight.times));
  CHECK_HAS(tight.details, "the order of 1 records");
}

TEST_CASE("perf.data: a compressed record can end anywhere") {
  const std::string records = samples_from(1, 5000);
  std::string packed(ZSTD_compressBound(records.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), records.data(), records.size(), 1));
  std::string old_form;
  std::string padded_form;
  for (size_t at = 0; at < packed.size(); at += 101) {
    const std::string part = packed.substr(at, 101);
    old_form += make_record(81, 0, part);
    padded_form += make_record(83, 0, words({part.size()}) + padded(part));
  }
  for (const std::string& form : {old_form, padded_form}) {
    const Replay replay(file_of({make_event()}, form));
    CHECK(replay.times.size() == 5000);
    CHECK(replay.amounts.empty());
  }
}

TEST_CASE("perf.data: wherever a file is cut, the whole samples before that are kept") {
  const std::string file = file_of({make_event()}, samples_from(1, 5));
  const size_t sample_bytes = sample_at(1).size();
  const size_t header_bytes = file.size() - 5 * sample_bytes;
  for (size_t size = 0; size < file.size(); ++size) {
    CAPTURE(size);
    if (size < header_bytes + sample_bytes) {
      CHECK(refusal_of(file.substr(0, size)) != "accepted");
      continue;
    }
    const Replay replay(file.substr(0, size));
    CHECK(replay.times.size() == (size - header_bytes) / sample_bytes);
    CHECK(replay.amounts.contains(Cause::import_damaged));
  }
  const Replay between_records(pipe_of({make_event()}, sample_at(1) + end_of_round() + sample_at(2)));
  CHECK(between_records.amounts.contains(Cause::import_damaged));
}

TEST_CASE("perf.data: changed bytes give an error or a replay in order of time") {
  const perf_event_attr event =
      make_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, PERF_SAMPLE_CALLCHAIN);
  std::string records;
  for (uint64_t time = 1; time < 6; ++time) records += sample_at(time, 1, words({2, 5, 6})) + end_of_round();
  std::minstd_rand random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::string bytes = (trial % 2 ? file_of : pipe_of)({event, make_event()}, records);
    for (int change = 0; change < 3; ++change) bytes[random() % bytes.size()] = static_cast<char>(random());
    if (refusal_of(bytes) == "accepted") CHECK(std::ranges::is_sorted(Replay(bytes).times));
  }
}

TEST_CASE("perf.data: what is not read is named") {
  const std::string trace = make_record(71, 0, words({16, 0, 0, 0, 0})) + std::string(16, '\xff');
  CHECK_HAS(refusal_of("2ELIFREP" + words({16})), "byte order");
  CHECK_HAS(refusal_of("PERFFILE" + words({16})), "version 1");
  CHECK_HAS(refusal_of("#!/bin/sh\n"), "not a perf.data file");
  CHECK_HAS(refusal_of(file_of({make_event()}, trace)), "AUX trace");

  const Replay beside_samples(file_of({make_event()}, sample_at(1) + trace + sample_at(2)));
  CHECK(beside_samples.times.size() == 2);
  CHECK_HAS(beside_samples.details, "AUX trace");
}

TEST_CASE("perf.data: lost records count once, although perf repeats them in a total") {
  perf_event_attr event = make_event();
  event.read_format = perf_data::kReadLostCount;
  const std::string records =
      sample_at(1) + side_record(PERF_RECORD_LOST, 2, words({1, 30})) +
      side_record(PERF_RECORD_LOST_SAMPLES, 3, words({4})) +
      side_record(PERF_RECORD_THROTTLE, 4, words({4, 1, 1})) +
      side_record(PERF_RECORD_LOST_SAMPLES, 0, words({500}), perf_data::kMiscLostByFilter) +
      side_record(PERF_RECORD_LOST_SAMPLES, 0, words({32}));
  const Replay replay(file_of({event}, records));
  CHECK(replay.amounts == std::map<Cause, uint64_t>{{Cause::kernel_lost, 36}, {Cause::throttled, 1}});
}

TEST_CASE("perf.data: events become counters, and the first clock is the CPU time") {
  const auto cycles_on = [](uint64_t kind_of_core) {
    return make_event(PERF_TYPE_HARDWARE, kind_of_core << 32);
  };
  const perf_event_attr dummy = make_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  const Replay hybrid(file_of({cycles_on(4), cycles_on(8), dummy}, sample_at(1, 1) + sample_at(2, 2)));
  CHECK(hybrid.run.events == std::vector<std::string>{"cycles"});
  CHECK(!hybrid.run.abilities.cpu_time);
  CHECK(hybrid.samples.at(1).counters[0] == kPeriod);
  CHECK(hybrid.samples.at(1).weight == 0);

  const std::string idle = sample_at(3, 2, "", PERF_RECORD_MISC_KERNEL, 0);
  const Replay mixed(file_of({cycles_on(0), make_event()}, sample_at(1, 1) + sample_at(2, 2) + idle));
  CHECK(mixed.run.events == std::vector<std::string>{"cycles", "cpu-clock"});
  CHECK(mixed.run.period == kPeriod);
  CHECK(mixed.samples.at(0).weight == 0);
  CHECK(mixed.samples.at(1).weight == kPeriod);
  CHECK(mixed.samples.at(2).weight == 0);

  std::vector<perf_event_attr> nine;
  for (uint64_t code = 1; code <= 9; ++code) nine.push_back(make_event(PERF_TYPE_RAW, code));
  const Replay many(file_of(nine, sample_at(1, 9)));
  CHECK(many.samples.size() == 1);
  CHECK_HAS(many.details, "(r9)");
}

TEST_CASE("perf.data: a group's running totals become differences") {
  perf_event_attr leader = make_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, PERF_SAMPLE_READ);
  leader.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
  const std::string records =
      sample_at(1, 1, words({2, 99, 100, 1, 40, 2})) + sample_at(2, 1, words({2, 99, 250, 1, 47, 2}));
  const Replay replay(file_of({leader, make_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS)}, records));
  CHECK(replay.samples.at(1).counters[0] == 150);
  CHECK(replay.samples.at(1).counters[1] == 7);
}

TEST_CASE("perf.data: the stack is found behind the fields that are skipped") {
  perf_event_attr event = make_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
                                     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
                                         PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
  event.branch_sample_type = perf_data::kBranchHardwareIndex;
  event.sample_regs_user = arch::kPerfRegisterMask;
  event.exclude_callchain_user = 1;
  const std::string skipped = bytes_of(uint32_t{4}, uint32_t{0}) + words({1, 0, 7, 8, 9});
  std::string copy = words({PERF_SAMPLE_REGS_ABI_64});
  for (const uint64_t number : arch::kPerfRegisters) copy += words({100 + number});
  copy += words({8}) + "stack..." + words({5});
  const std::string with_copy =
      sample_at(1, 1, words({3, PERF_CONTEXT_KERNEL, 0x1234, 0xb}) + skipped + copy, PERF_RECORD_MISC_KERNEL);
  const std::string with_chain =
      sample_at(2, 1, words({3, PERF_CONTEXT_USER, 0x1234, 0xc}) + skipped + words({0, 0}));

  const Replay native(pipe_of({event}, with_copy + with_chain));
  CHECK(native.stacks == std::vector<std::string>{"1234 b |  | stack", " | 1234 c | "});
  CHECK(native.samples.at(0).registers.sp() == 100 + arch::kStackPointer);

  const Replay foreign(pipe_of({event}, text_feature(perf_data::kArchitecture, "riscv64") + with_copy));
  CHECK(foreign.samples.at(0).registers.known == 0);
  CHECK(foreign.samples.at(0).known_end == StackEnd::foreign_machine);
  CHECK_HAS(foreign.details, "another architecture, riscv64");
}

TEST_CASE("perf.data: a process that was there before is introduced, and outlives its exit") {
  const auto name = [](uint64_t time, const std::string& text) {
    return side_record(PERF_RECORD_COMM, time, bytes_of(kPid, kPid) + padded(text));
  };
  const auto map = [](const std::string& path, uint16_t misc) {
    return side_record(PERF_RECORD_MMAP, 0, bytes_of(kPid, kPid) + words({4096, 4096, 0}) + padded(path),
                       misc);
  };
  const auto task = [](uint32_t type, uint64_t time) {
    return side_record(type, time, bytes_of(kPid, 1, kPid, 1, time));
  };
  const std::string records = task(PERF_RECORD_FORK, 0) + name(0, "app") +
                              map("/app", PERF_RECORD_MISC_USER) + map("/data", PERF_RECORD_MISC_MMAP_DATA) +
                              name(1, "worker") + task(PERF_RECORD_EXIT, 2) + sample_at(3);
  CHECK(Replay(file_of({make_event()}, records)).story == "exec:app map:/app name:worker sample exit ");

  const std::string reused = task(PERF_RECORD_EXIT, 1) + task(PERF_RECORD_FORK, 2) + sample_at(kSecond);
  CHECK(Replay(file_of({make_event()}, reused)).story == "fork sample ");
}

TEST_CASE("perf.data: simpleperf's own records are passed over, and give events more ids") {
  const std::string symbols = bytes_of(uint32_t{32769}, uint16_t{1}, uint16_t{8}) + std::string(65536, 'x');
  const std::string ids = make_record(32774, 0, words({1, 1, 900}));
  const Replay replay(
      file_of({make_event(PERF_TYPE_HARDWARE, 0), make_event()}, symbols + ids + sample_at(1, 900)));
  CHECK(replay.samples.at(0).weight == kPeriod);
  CHECK(replay.amounts.empty());
}

TEST_CASE("perf.data: kernel symbols move to the recorded boot's addresses, without modules") {
  const std::string kallsyms = "1000 T _text\n1040 t work\n9000 t driver_work\t[driver]\n";
  CHECK(perf_data::relocate_kernel_symbols(kallsyms, {"_text", 0x5000}) == "5000 T _text\n5040 t work\n");
  CHECK(perf_data::relocate_kernel_symbols(kallsyms, {"_stext", 0x5000}).empty());
  CHECK(perf_data::relocate_kernel_symbols("0000 T _text\n0000 t work\n", {"_text", 0x5000}).empty());
}

}  // namespace
}  // namespace candor::testing::perf_bytes
