// replay DIR COMMAND...: captures the kernel's records of a command, and feeds them to the collector again
// and again, as fast as it takes them. Prints the samples that a CPU second handles in each of its threads.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "collector/host/live_host.h"
#include "collector/record/recorder.h"
#include "collector/sources/perf/perf_streams.h"
#include "collector/storage/result_folder.h"
#include "collector/storage/writer.h"

namespace candor {
namespace {

constexpr size_t kMostCapturedBytes = 512 * kMiB;
constexpr size_t kReplayedRecords = 1'000'000;
constexpr size_t kRecordsPerDrain = 2560;
constexpr Nanos kRecordSpacing = kSecond / 128'000;

struct Captured {
  std::vector<uint64_t> words;
  RecordSource* source;

  std::string_view bytes() const { return {reinterpret_cast<const char*>(words.data()), words.size() * 8}; }
  uint64_t& time() { return static_cast<uint32_t>(words[0]) == PERF_RECORD_SAMPLE ? words[2] : words.back(); }
};

/// In order of time. `child` has stopped itself before its exec.
std::vector<Captured> capture(PerfStreams& open, pid_t child) {
  std::vector<Captured> records;
  size_t bytes = 0;
  kill(child, SIGCONT);
  for (bool running = true; running; usleep(5000)) {
    running = waitpid(child, nullptr, WNOHANG) == 0;
    for (PerfStream& stream : open.streams) {
      stream.ring.refresh();
      for (std::string_view next; !(next = stream.ring.front()).empty(); stream.ring.pop()) {
        bytes += next.size();
        if (bytes > kMostCapturedBytes) continue;
        records.push_back({std::vector<uint64_t>(next.size() / 8), &stream.source});
        std::memcpy(records.back().words.data(), next.data(), next.size());
      }
    }
  }
  std::ranges::stable_sort(records, {}, [](const Captured& record) { return record_time(record.bytes()); });
  return records;
}

class Replay final : public Source {
 public:
  Replay(std::vector<Captured> records, Nanos start) : records_(std::move(records)), time_(start) {}

  Nanos drain(EventSink& sink) override {
    for (size_t i = 0; i < kRecordsPerDrain; ++i) {
      Captured& record = records_[done_++ % records_.size()];
      record.time() = time_ += kRecordSpacing;
      dispatch_record(record.bytes(), *record.source, sink);
    }
    return time_;
  }
  bool is_over() const { return done_ >= kReplayedRecords; }
  void describe(Run&) const override {}
  std::vector<int> descriptors() const override { return {}; }
  void stop(EventSink&) override {}
  Nanos cpu_clock() override { return 0; }

 private:
  std::vector<Captured> records_;
  Nanos time_;
  size_t done_ = 0;
};

void replay(const std::string& folder, char** command) {
  const pid_t child = fork();
  if (child == 0) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    raise(SIGSTOP);
    execvp(command[0], command);
    _exit(127);
  }
  if (child < 0 || waitpid(child, nullptr, WUNTRACED) != child)
    throw_system_error("cannot start the command");
  PerfStreams open({}, {static_cast<uint32_t>(child)});
  std::vector<Captured> records = capture(open, child);
  if (records.empty()) throw Error("the command left no records");
  const Nanos start = now() - 2 * kRecordSpacing * static_cast<Nanos>(kReplayedRecords);
  Replay sampler(std::move(records), start);

  Log log("replay");
  Ledger ledger(claim_result_folder(folder, true, log), {.id = 1,
                                                         .sampler = "perf",
                                                         .start_realtime = now(CLOCK_REALTIME),
                                                         .start_monotonic = start,
                                                         .period = open.period,
                                                         .cores = 128,
                                                         .max_raw = kGiB});
  const Nanos loop_before = now(CLOCK_THREAD_CPUTIME_ID);
  const Nanos all_before = now(CLOCK_PROCESS_CPUTIME_ID);
  Writer writer(folder, LimitPolicy::thin, ledger, {.queue_bytes = SIZE_MAX, .wait_for_room = true});
  Recorder recorder(live_host(), sampler, ledger, writer, {});
  while (!sampler.is_over()) recorder.poll();
  recorder.finish();
  writer.finish();
  const double loop = to_seconds(now(CLOCK_THREAD_CPUTIME_ID) - loop_before);
  const double all = to_seconds(now(CLOCK_PROCESS_CPUTIME_ID) - all_before);
  const auto samples = static_cast<double>(recorder.batches().samples());
  fmt::print("loop {}\nwriter {}\npartial {}\n", samples / loop, samples / (all - loop),
             static_cast<double>(recorder.batches().partial_stacks()) / samples);
  if (!ledger.close()) throw_system_error("cannot close the recording");
}

}  // namespace
}  // namespace candor

int main(int argc, char** argv) {
  try {
    if (argc < 3) throw candor::Error("usage: replay DIR COMMAND...");
    candor::replay(argv[1], argv + 2);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "replay: %s\n", error.what());
    return 1;
  }
}
