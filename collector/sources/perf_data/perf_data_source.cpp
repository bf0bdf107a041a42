#include "collector/sources/perf_data/perf_data_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "schemas/base/fields.h"
#include "schemas/base/text.h"

namespace candor::perf_data {
namespace {

constexpr Nanos kTimePerDrain = 100 * kMillisecond;
constexpr size_t kRecordsPerDrain = 4096;
constexpr Nanos kLongestRecording = Nanos{365} * 24 * 3600 * kSecond;
constexpr Nanos kMostCpuTime = INT64_MAX / 4;
constexpr uint64_t kMostLostAtOnce = uint64_t{1} << 40;
constexpr Nanos kExitDelay = 100 * kMillisecond;
constexpr size_t kMaxDelayedExits = 1024;

bool names_a_file(std::string_view path) { return path.starts_with('/') && !path.starts_with("//"); }

}  // namespace

PerfDataSource::PerfDataSource(Input input, size_t heap_bytes)
    : reader_(std::move(input), heap_bytes),
      samples_(reader_.header()),
      start_(reader_.start_time()),
      time_(start_) {
  if (reader_.has_samples()) return;
  const OrderedReader::Problems& problems = reader_.problems();
  if (reader_.has_aux_trace())
    throw Error(
        "it holds only an AUX trace (Intel PT, Arm SPE or CoreSight), which is not read: make samples of it "
        "with `perf inject --itrace=i100us --strip`");
  if (reader_.header().from_perf_stat)
    throw Error("it holds the counts of `perf stat record`, and no samples: use `perf record`");
  if (!problems.damage.empty()) throw Error("it is cut short before its first sample: " + problems.damage);
  if (reader_.header().events.empty()) throw Error("it is cut short or damaged, and describes no event");
  if (problems.malformed > 0) throw Error("it is damaged: none of its samples can be read");
}

void PerfDataSource::describe(Run& run) const {
  const Header& header = reader_.header();
  const Metrics& metrics = samples_.metrics();
  run.sampler = "import";
  run.host = header.host.empty() ? "an unknown host" : header.host;
  run.architecture = header.architecture;
  run.kernel = header.kernel_release;
  run.cores = static_cast<float>(std::clamp<uint32_t>(header.cpus, 1, UINT16_MAX));
  for (const std::string& word : header.command)
    run.command += (run.command.empty() ? "" : " ") + shell_word(word);
  run.start_monotonic = start_;
  run.events = metrics.counters;
  if (metrics.clock)
    run.period =
        static_cast<Nanos>(std::min<uint64_t>(nominal_period(header.events[*metrics.clock]), kSecond));
  run.kernel_frames = !header.events[metrics.clock.value_or(0)].attributes.exclude_kernel;
  run.abilities = {.cpu_time = metrics.clock.has_value(), .cpu_total = false, .context_switches = false};
}

Nanos PerfDataSource::drain(EventSink& sink) {
  const Nanos until = time_ + kTimePerDrain;
  for (size_t count = 0; count < kRecordsPerDrain && time_ < until && !at_end_; ++count) {
    const std::optional<OrderedReader::Record> record = reader_.next();
    at_end_ = !record;
    if (at_end_) break;
    if (record->time - start_ > kLongestRecording) {
      ++malformed_;
      continue;
    }
    time_ = std::max(time_, record->time);
    pass_exits(time_ - kExitDelay, sink);
    if (!pass_on(record->bytes, sink)) ++malformed_;
  }
  return time_;
}

void PerfDataSource::stop(EventSink& sink) {
  pass_exits(time_, sink);
  skip_rest(sink);
  report_problems(sink);
}

/// Only `--on-limit stop` ends an import early.
void PerfDataSource::skip_rest(EventSink& sink) {
  Loss skipped{.cause = Cause::limit_reached, .start = time_};
  while (const std::optional<OrderedReader::Record> record = reader_.next()) {
    const auto head = Fields(record->bytes).take<perf_event_header>();
    if (head.type != PERF_RECORD_SAMPLE || record->time - start_ > kLongestRecording) continue;
    const std::optional<Origin> origin = read_origin(record->bytes, reader_.header());
    const std::optional<RawSample> sample = origin ? samples_.convert(head.misc, *origin) : std::nullopt;
    ++skipped.amount;
    if (sample) skipped.cpu = std::min(skipped.cpu + sample->weight, kMostCpuTime);
    time_ = std::max(time_, record->time);
  }
  at_end_ = true;
  skipped.end = time_;
  sampled_cpu_ += skipped.cpu;
  if (skipped.amount > 0) sink.on_loss(skipped);
}

bool PerfDataSource::pass_on(std::string_view record, EventSink& sink) {
  const auto head = Fields(record).take<perf_event_header>();
  const std::optional<Origin> origin = read_origin(record, reader_.header());
  if (!origin) return false;
  switch (head.type) {
    case PERF_RECORD_SAMPLE: return pass_sample(head.misc, *origin, sink);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2: return pass_mapping(record, sink);
    case PERF_RECORD_COMM: return pass_name(head.misc, *origin, sink);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: return pass_fork_or_exit(head, *origin, sink);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES: return pass_loss(head, *origin, sink);
    case PERF_RECORD_THROTTLE: sink.on_loss({Cause::throttled, 1, 0, time_, time_}); return true;
    default: return true;
  }
}

bool PerfDataSource::pass_sample(uint16_t misc, const Origin& origin, EventSink& sink) {
  std::optional<RawSample> sample = samples_.convert(misc, origin);
  if (!sample) return false;
  // Samples without a time are laid end to end.
  if (origin.time == 0)
    time_ = std::min(time_ + std::max(sample->weight, kMicrosecond), start_ + kLongestRecording);
  sample->time = time_;
  if (sample->task.pid == kIdlePid && known_pids_.insert(kIdlePid).second)
    sink.on_name(time_, {kIdlePid, kIdlePid}, "swapper", true);
  sampled_cpu_ = std::min(sampled_cpu_ + sample->weight, kMostCpuTime);
  sink.on_sample(*sample);
  return true;
}

bool PerfDataSource::pass_mapping(std::string_view record, EventSink& sink) {
  const uint16_t misc = Fields(record).take<perf_event_header>().misc;
  const unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
  const bool of_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
  if (of_guest || (misc & PERF_RECORD_MISC_MMAP_DATA)) return true;

  std::optional<MappingEvent> mapping = read_mapping(record);
  if (!mapping || mapping->size > UINT64_MAX - mapping->start) return false;
  if (mapping->size == 0) return true;
  mapping->time = time_;
  if (mapping->build_id.empty()) mapping->build_id = reader_.header().build_id_of(mapping->path);
  if (mapping->inode == 0 && names_a_file(mapping->path)) mapping->inode = kUnknownInode;
  known_pids_.insert(mapping->pid);
  sink.on_mapping(*mapping);
  return true;
}

bool PerfDataSource::pass_name(uint16_t misc, const Origin& origin, EventSink& sink) {
  Fields in(origin.body);
  const auto task = in.take<TaskId>();
  if (in.overrun()) return false;
  // A process that was there before the recording is introduced by its name, and then its mappings.
  const bool introduces_process = task.pid == task.tid && known_pids_.insert(task.pid).second;
  const bool is_exec = introduces_process || (misc & PERF_RECORD_MISC_COMM_EXEC);
  if (is_exec) cancel_exit(task.tid);
  sink.on_name(time_, task, in.text(), is_exec);
  return true;
}

bool PerfDataSource::pass_fork_or_exit(perf_event_header head, const Origin& origin, EventSink& sink) {
  Fields in(origin.body);
  TaskId task;
  TaskId parent;
  task.pid = in.take<uint32_t>();
  parent.pid = in.take<uint32_t>();
  task.tid = in.take<uint32_t>();
  parent.tid = in.take<uint32_t>();
  const uint64_t fork_time = in.take_word();
  if (in.overrun()) return false;
  if (head.type == PERF_RECORD_EXIT) {
    exits_.push_back({time_, task});
    return true;
  }
  // perf makes up a fork for each process that it finds running, which has not its parent's mappings.
  const bool made_up = (head.misc & PERF_RECORD_MISC_FORK_EXEC) || fork_time == 0;
  if (made_up) return true;
  cancel_exit(task.tid);
  known_pids_.insert(task.pid);
  sink.on_fork(time_, parent, task);
  return true;
}

bool PerfDataSource::pass_loss(perf_event_header head, const Origin& origin, EventSink& sink) {
  Fields in(origin.body);
  if (head.type == PERF_RECORD_LOST) in.take_word();  // The event's id
  const uint64_t lost = in.take_word();
  if (in.overrun() || lost > kMostLostAtOnce) return false;
  if (head.type == PERF_RECORD_LOST_SAMPLES) {
    if (head.misc & kMiscLostByFilter) return true;  // `perf record --filter` dropped them on request.
    const uint64_t read_format = reader_.header().events[origin.event].attributes.read_format;
    if (origin.time == 0 && (read_format & kReadLostCount)) {
      lost_in_totals_ += lost;
      return true;
    }
  } else {
    lost_records_ += lost;
  }
  sink.on_loss({Cause::kernel_lost, lost, 0, time_, time_});
  return true;
}

void PerfDataSource::pass_exits(Nanos until, EventSink& sink) {
  while (!exits_.empty() && (exits_.front().time <= until || exits_.size() > kMaxDelayedExits)) {
    sink.on_exit(time_, exits_.front().task);
    exits_.pop_front();
  }
}

/// The id has a new owner. The sink ends the old one when it hears of that.
void PerfDataSource::cancel_exit(uint32_t tid) {
  std::erase_if(exits_, [tid](const Exit& exit) { return exit.task.tid == tid; });
}

void PerfDataSource::report_problems(EventSink& sink) const {
  const OrderedReader::Problems& problems = reader_.problems();
  // The totals count again what was reported on the way.
  if (lost_in_totals_ > lost_records_)
    sink.on_loss({Cause::kernel_lost, lost_in_totals_ - lost_records_, 0, start_, time_});
  if (!problems.damage.empty()) sink.on_loss({Cause::import_damaged, 0, 0, time_, time_, problems.damage});
  if (const uint64_t malformed = malformed_ + problems.malformed; malformed > 0)
    sink.on_loss({Cause::import_damaged, malformed, 0, start_, time_, "malformed records were skipped"});
  if (const std::set<std::string> unread = unread_data(); !unread.empty())
    sink.on_loss({Cause::import_partial, 0, 0, start_, start_, fmt::format("{}", fmt::join(unread, "; "))});
}

std::set<std::string> PerfDataSource::unread_data() const {
  const Header& header = reader_.header();
  std::set<std::string> unread = reader_.problems().unread;
  for (const Event& event : header.events) {
    const bool has_branches = event.samples_have(PERF_SAMPLE_BRANCH_STACK);
    if (has_branches && (event.attributes.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
      unread.insert("LBR call stacks");
    if (event.samples_have(PERF_SAMPLE_STACK_USER) && event.attributes.exclude_callchain_user &&
        !samples_.is_native())
      unread.insert(fmt::format("stack copies of another architecture, {}", header.architecture));
  }
  if (const std::vector<std::string>& events = samples_.metrics().left_out; !events.empty())
    unread.insert(
        fmt::format("the counts of events after the first {} ({})", kMaxCounters, fmt::join(events, ", ")));
  if (const uint64_t misplaced = reader_.problems().misplaced; misplaced > 0)
    unread.insert(
        fmt::format("the order of {} records that are too far from their place in time", misplaced));
  return unread;
}

}  // namespace candor::perf_data
