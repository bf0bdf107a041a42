// Each export, read back by its real reader where CI can have one.
#include <fmt/format.h>

#include <protozero/pbf_reader.hpp>
#include <set>

#include "schemas/base/text.h"
#include "tests/support/tracing.h"

namespace candor::testing {
namespace {

/// Two ranks of a job of `size`, with regions and a counter.
std::string record_job(int size) {
  need_perf_events();
  const std::string dir = scratch("job");
  const std::string story = build("markers/story.c");
  sh(fmt::format("for rank in 0 1; do PMI_RANK=$rank PMI_SIZE={} PMI_JOBID=1 {}-o {} -- {} & done; wait",
                 size, collect_command(), dir, story));
  return dir;
}

std::string export_to_file(const std::string& format, const std::string& arguments) {
  const std::string path = scratch(format);
  sh(fmt::format("{}export --format {} -o {} {}", analyze_command(), format, path, arguments));
  return path;
}

TEST_CASE("go tool pprof reads the same totals, with lines, inlined frames, labels and the verdict") {
  need_programs("go");
  const auto pprof = [](const std::string& options, const std::string& file) {
    return sh(fmt::format("HOME={} go tool pprof -symbolize=none {} {} 2>&1", scratch_folder("home"), options,
                          file));
  };
  const std::string dir = record_job(3);
  const Analysis top = analyze("top " + dir);
  const std::string file = export_to_file("pprof", dir);
  const std::string listing = pprof("-top -unit=ns -nodefraction=0", file);
  CHECK_HAS(listing, fmt::format("of {:.0f}ns total", top.sum() * 1e9));
  CHECK_HAS(listing, fmt::format("{:.0f}ns", top.sum("iterate") * 1e9));
  CHECK_HAS(pprof("-comments", file), "completeness: truncated\nrank_missing");
  CHECK_HAS(pprof("-top -lines", file), "story.c:");
  for (const std::string label : {"rank", "region", "inner", "thread"})
    CHECK_HAS(pprof("-tags", file), label);
  CHECK_HAS(pprof("-top", export_to_file("pprof", record("", build("stacks/plain.c")).dir)),
            "inlined_step (inline)");
}

TEST_CASE("the speedscope export fits its schema, and has the totals of top and of the folded export") {
  const std::string script = node_script("speedscope.js");
  for (const int size : {2, 3}) {
    const std::string dir = record_job(size);
    const Analysis top = analyze("top " + dir);
    const Outcome read = run(script + export_to_file("speedscope", dir));
    REQUIRE_MESSAGE(read.status == 0, read.err);
    CHECK(read.printed("all") == near(top.sum(), rounding));
    CHECK(read.printed("iterate") == near(top.sum("iterate"), rounding));
    CHECK(contains(read.out, "root:[TRUNCATED") == (size == 3));
    CHECK(std::stod(sh("awk '{ sum += $NF } END { print sum / 1e6 }' " + export_to_file("folded", dir))) ==
          near(top.sum(), relative(1e-4)));
  }
}

/// A protobuf message, by field number.
struct Fields {
  explicit Fields(const std::string& bytes) {
    for (protozero::pbf_reader reader(bytes); reader.next();) {
      if (reader.wire_type() == protozero::pbf_wire_type::varint)
        numbers[reader.tag()].push_back(reader.get_int64());
      else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited)
        texts[reader.tag()].push_back(reader.get_string());
      else if (reader.wire_type() == protozero::pbf_wire_type::fixed64)
        numbers[reader.tag()].push_back(reader.get_sfixed64());
      else
        reader.skip();
    }
  }
  int64_t number(uint32_t field) { return numbers[field].empty() ? 0 : numbers[field][0]; }
  std::string text(uint32_t field) { return texts[field].empty() ? "" : texts[field][0]; }
  bool has(uint32_t field) { return !texts[field].empty(); }

  std::map<uint32_t, std::vector<int64_t>> numbers;
  std::map<uint32_t, std::vector<std::string>> texts;
};

/// Decodes a trace, and checks what Perfetto's importer relies on.
struct PerfettoTrace {
  explicit PerfettoTrace(const std::string& path) {
    Fields trace(contents(path));
    for (const std::string& bytes : trace.texts[1]) {
      Fields packet(bytes);
      REQUIRE(packet.number(10) != 0);
      REQUIRE(packet.number(42) == 0);  // previous_packet_dropped
      Sequence& sequence = sequences[packet.number(10)];
      if (packet.number(13) & 1)
        sequence = {Fields(Fields(Fields(packet.text(59)).text(12)).text(1)).number(1)};
      if (packet.has(60)) add_track(Fields(packet.text(60)));
      if (packet.has(12)) intern(Fields(packet.text(12)), sequence);
      if (packet.has(11)) add_event(Fields(packet.text(11)), packet.number(8));
      if (packet.has(66)) add_sample(Fields(packet.text(66)), sequence);
    }
    for (const auto& [id, starts] : open_slices) CHECK(starts.empty());
  }

  struct Sequence {
    int64_t period = 0;
    std::map<int64_t, std::string> names, frames, leaves;
  };

  void add_track(Fields track) {
    REQUIRE(open_slices.try_emplace(track.number(1)).second);
    if (track.has(3)) REQUIRE(pids.insert(Fields(track.text(3)).number(1)).second);
    if (track.has(4)) REQUIRE(tids.insert(Fields(track.text(4)).number(2)).second);
    if (track.has(8)) ++events["counter " + track.text(2)];
    if (track.number(5)) ++events["track " + track.text(2)];
  }
  static void intern(Fields data, Sequence& sequence) {
    for (const std::string& name : data.texts[5])
      REQUIRE(sequence.names.emplace(Fields(name).number(1), Fields(name).text(2)).second);
    for (const std::string& frame : data.texts[6])
      sequence.frames[Fields(frame).number(1)] = sequence.names.at(Fields(frame).number(2));
    for (const std::string& bytes : data.texts[7]) {
      Fields stack(bytes);
      for (const int64_t frame : stack.numbers[2])
        sequence.leaves[stack.number(1)] = sequence.frames.at(frame);
    }
  }
  void add_event(Fields event, Nanos time) {
    std::vector<Nanos>& starts = open_slices.at(event.number(11));
    ++events[event.text(23)];
    if (event.number(47)) ++events["flow from"];
    if (event.number(48)) ++events["flow to"];
    if (event.number(9) == 1) starts.push_back(time);
    if (event.number(9) != 2) return;
    REQUIRE((!starts.empty() && starts.back() <= time));
    starts.pop_back();
  }
  void add_sample(Fields sample, const Sequence& sequence) {
    lost += sample.number(17);
    if (sample.number(17) != 0) return;
    REQUIRE((pids.contains(sample.number(2)) && tids.contains(sample.number(3))));
    period = to_seconds(sequence.period);
    self[sequence.leaves.at(sample.number(4))] += period;
    total += period;
  }

  std::map<int64_t, Sequence> sequences;
  std::map<int64_t, std::vector<Nanos>> open_slices;  // By track
  std::set<int64_t> pids, tids;
  std::map<std::string, int> events;
  std::map<std::string, double> self;
  double total = 0;
  double period = 0;
  int64_t lost = 0;
};

TEST_CASE("the Perfetto trace has each event once, the totals of top, and its losses") {
  const std::string dir = record_job(3);
  const Analysis top = analyze("top " + dir);
  PerfettoTrace trace(export_to_file("perfetto", dir + " " + dir));
  // Each function's time is rounded to whole periods.
  CHECK(trace.total == near(top.sum(), absolute(static_cast<double>(top.rows.size()) * trace.period / 2)));
  CHECK(trace.self["iterate"] == near(top.sum("iterate"), absolute(trace.period / 2) + rounding));
  CHECK(trace.events["inner"] == 8);
  CHECK(trace.events["converged"] == 2);
  CHECK(trace.events["counter residual"] == 2);
  CHECK(trace.events["rank_missing"] == 1);
  CHECK(trace.events["completeness: truncated"] == 1);
  CHECK(trace.lost > 0);
}

TEST_CASE("the Perfetto trace has the GPU's tracks, with flows from the launches") {
  PerfettoTrace trace(
      export_to_file("perfetto", record("--trace cuda", build_with_cuda_stand_in() + " tour").dir));
  CHECK(trace.events["relax(long)"] == 8);
  CHECK(trace.events["track GPU 1, stream 8"] == 1);
  CHECK(trace.events["track GPU 1, stream 9: waits"] == 1);
  CHECK(trace.events["launch"] == 8 + 3);
  CHECK(trace.events["synchronize"] == 2);
  CHECK(trace.events["flow from"] == 8 + 3 + 2);
  CHECK(trace.events["flow to"] == 8 + 3 + 2);
}

TEST_CASE("ranges that overlap are on Perfetto tracks of their own") {
  const std::string program = build("trace/nvtx.c", flags_for("nvtx3/nvToolsExt.h") + "-ldl");
  PerfettoTrace trace(export_to_file("perfetto", record("--trace nvtx", program).dir));
  CHECK(trace.events["step"] == 100);
  CHECK(trace.events["track Overlapping regions"] >= 1);
}

TEST_CASE("equal ids on different hosts stay apart in a Perfetto trace") {
  const PerfettoTrace trace(export_to_file("perfetto", generate(3, 2, 100)));
  CHECK(trace.tids.size() == 3 * 2 + 1);
  CHECK(trace.total == near(0.3, rounding));
  CHECK(trace.lost == 0);
}

}  // namespace
}  // namespace candor::testing
