// `collect --import`, on what the machine's own perf records.
#include <fmt/format.h>

#include <csignal>

#include "schemas/base/text.h"
#include "tests/support/near.h"
#include "tests/support/perf_data_builder.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

/// The start of a line. perf's cache of binaries is kept out of the user's home.
std::string perf_record_command() {
  need_programs("perf");
  need_perf_events();
  const std::string start = fmt::format("env HOME={} perf record -q ", scratch_folder("home"));
  need(start + "-e cpu-clock -o - true >/dev/null", "perf does not work with this kernel");
  return start + "--no-bpf-event ";
}

std::string record_with_perf(const std::string& options, const std::string& command, const How& how = {}) {
  const std::string file = scratch("perf.data");
  const Outcome outcome =
      run(fmt::format("{}{} -o {} -- {}", perf_record_command(), options, file, command), how);
  if (contains(outcome.err, "unknown option")) skip("this perf cannot record with " + options);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return file;
}

/// Returns the result's folder. `before` may be the start of a pipeline.
std::string import_file(const std::string& arguments, const std::string& before = "", const How& how = {}) {
  const std::string dir = scratch("result");
  const Outcome outcome =
      run(fmt::format("{} {}-o {} --import {}", before, collect_command(), dir, arguments), how);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return dir;
}

double samples_by_perf(const std::string& file) {
  return std::stod(sh(fmt::format("perf script -f -i {} -F tid -G | wc -l", file)));
}

/// The share of the samples that perf finds in `function` itself.
double share_by_perf(const std::string& file, const std::string& function) {
  const std::string report = "perf report -f --stdio --no-inline --no-children -g none --sort symbol -i ";
  return std::stod(sh(fmt::format("{}{} | grep -w {}", report, file, function))) / 100;
}

std::string build_deep_with(const std::string& flags = "") {
  return build("deep.cpp", build("deep_level.f90", "-c " + flags, "gfortran") + " " + flags, "g++");
}

TEST_CASE("import: compressed stack copies give whole stacks, and perf's counts and shares") {
  const std::string file =
      record_with_perf("-e cpu-clock -F 999 --call-graph dwarf -z", build_deep() + " 15 100 1");
  sh("chmod a+r " + file);
  for (const User user : users()) {
    const How how{.user = user};
    const std::string dir = import_file(file, "", how);
    const Analysis top = analyze("top --limit 0 " + dir, how);
    CHECK(top.samples == samples_by_perf(file));
    CHECK(top.exact >= 0.98 * top.samples);
    CHECK(top.warns("imported"));
    CHECK(!top.warns("files_unchecked"));
    CHECK(top.sum() == near(top.samples / 999, relative(0.001)));
    for (const char* leaf : {"left_leaf", "right_leaf"})
      CHECK(top.share(leaf) == near(share_by_perf(file, leaf), absolute(0.005)));
    const Stacks stacks(dir);
    CHECK(stacks.share({"main", "from_left", "fortran_level", "left_leaf"}) > 0.2);
    CHECK(stacks.share({"from_left", "right_leaf"}) == 0);
  }
}

TEST_CASE("import: pipes and directories give the samples that perf counts") {
  const std::string command = build_deep() + " 3 100 0.2";
  const std::string piped = scratch("piped.data");
  const std::string live = fmt::format("{}-e cpu-clock -o - -- sh -c '{} >/dev/null' | tee {} |",
                                       perf_record_command(), command, piped);
  const std::string file = record_with_perf("-e cpu-clock", command);
  const std::string threads = record_with_perf("-e cpu-clock --threads", command);
  const std::pair<std::string, std::string> imports[] = {{piped, import_file("-", live)},
                                                         {file, import_file("-", "cat " + file + " |")},
                                                         {threads, import_file(threads)}};
  for (const auto& entry : imports) {
    CAPTURE(entry.first);
    const Analysis top = analyze("top " + entry.second);
    CHECK(top.samples == samples_by_perf(entry.first));
    CHECK(top.first() == "right_leaf");
    CHECK(!top.warns("import_damaged"));
    CHECK_HAS(analyze("stacks " + entry.second).out, "not_recorded");
  }
}

TEST_CASE("import: Ctrl-C ends the perf that feeds a pipe, and the import is finished") {
  const std::string dir = scratch("result");
  const std::string command = fmt::format("sh -c '{0} 3 100 0.2 >&2; {0} 3 100 60'", build_deep());
  Process pipeline(
      fmt::format("trap true INT; {}-e cpu-clock -o - -- {} | {}--import - -o {}; echo status $?",
                  perf_record_command(), command, collect_command(), dir),
      {.terminal = true});
  pipeline.await("from_right");
  pipeline.type("\x03");
  CHECK_HAS(pipeline.wait().out, "status 0");
  CHECK(analyze("top " + dir).verdict != "truncated");
}

TEST_CASE("import: call chains are labelled as made from frame pointers") {
  const std::string file =
      record_with_perf("-e cpu-clock -g", build_deep_with("-fno-omit-frame-pointer -O0") + " 3 100 0.2");
  const std::string dir = import_file(file);
  CHECK(analyze("top " + dir).warns("frame_pointers"));
  CHECK(Stacks(dir).share({"main", "from_right", "right_leaf"}) > 0.5);
}

TEST_CASE("import: without a clock, the first event is the metric and all events' samples count") {
  const std::string file = record_with_perf("-e page-faults/period=3/,minor-faults/period=7/",
                                            "dd if=/dev/zero of=/dev/null bs=4M count=1");
  const std::string dir = import_file(file);
  const double first_samples = std::stod(sh("perf script -f -F event -i " + file + " | grep -c page-faults"));
  const Analysis top = analyze("top --limit 0 " + dir);
  CHECK(top.samples == samples_by_perf(file));
  CHECK(top.sum() == 3 * first_samples);
  CHECK(analyze("top --limit 0 --metric minor-faults " + dir).sum() == 7 * (top.samples - first_samples));
  CHECK_HAS(top.message("imported"), "no clock event");
  CHECK(!analyze("summary " + dir).rows.empty());
  CHECK_HAS(run(analyze_command() + "top --metric cpu " + dir).err, "no clock event");
}

TEST_CASE("import: a file that is cut short, or whose perf was killed, is salvaged") {
  // perf writes one CPU's records after another's, so a cut could keep the samples and lose their mappings.
  need("taskset -c 0 true", "the test needs core 0");
  const std::string deep = "taskset -c 0 " + build_deep();
  const std::string whole = record_with_perf("-e cpu-clock", deep + " 3 100 0.2");
  const std::string cut = scratch("cut.data");
  write_file(cut, contents(whole).substr(0, 20'000));

  const std::string killed = scratch("killed.data");
  Process perf(
      fmt::format("exec {}-e cpu-clock -m 8 -o {} -- {} 3 100 3", perf_record_command(), killed, deep));
  REQUIRE(eventually([&] { return Fd::open(killed).size() > 20'000; }));
  perf.signal(SIGKILL);
  perf.wait();

  for (const std::string& file : {cut, killed}) {
    const Analysis top = analyze("top " + import_file(file));
    CHECK(top.verdict == "truncated");
    CHECK_HAS(top.message("import_damaged"), file == cut ? "the file has only" : "perf was killed");
    CHECK(top.samples > 100);
    CHECK(top.sum("left_leaf") > 0);
  }
}

TEST_CASE("import: a rebuilt program gives no names, and --sysroot finds the recorded one") {
  const std::string other = build_deep_with("-O1");
  for (const std::string options : {"", "--buildid-mmap", "-z"}) {
    CAPTURE(options);
    const std::string program = build_deep();
    const std::string file = record_with_perf("-e cpu-clock " + options, program + " 3 100 0.2");
    const std::string root = scratch_folder("root");
    sh(fmt::format("cp --parents {0} {1} && rm {0} && cp {2} {0}", program, root, other));

    const Analysis without = analyze("top " + import_file(file));
    CHECK(without.sum("right_leaf") == 0);
    CHECK_HAS(without.message("files_not_found"), program);
    const Analysis with = analyze("top " + import_file(file + " --sysroot " + root));
    CHECK(with.first() == "right_leaf");
    const bool has_build_ids =
        contains(sh("perf report -f --header-only -i " + file), "build_id = 1") ||
        !contains(sh("perf report -f --header-only -i " + file + " | grep missing"), "BUILD_ID");
    CHECK(with.warns("files_unchecked") == !has_build_ids);

    if (!has_build_ids) continue;
    sh(fmt::format("cp {} {}{}", other, root, program));
    CHECK(analyze("top " + import_file(file + " --sysroot " + root)).sum("right_leaf") == 0);
  }
}

TEST_CASE("import: the whole machine, with the kernel's names and without idle time") {
  need_root();
  const std::string file =
      record_with_perf("-a -e cpu-clock -g", "dd if=/dev/zero of=/dev/null bs=1M count=5000");
  const std::string dir = import_file(file);
  CHECK(analyze("top " + dir).samples == samples_by_perf(file));
  CHECK(Stacks(dir).share({"vfs_read"}) > 0);
  CHECK(analyze("top --by process --limit 0 " + dir).sum("swapper") == 0);
}

TEST_CASE("import: --on-limit stop accounts for every sample that it leaves out") {
  std::string records;
  constexpr uint64_t kSamples = 200'000;
  for (uint64_t i = 1; i <= kSamples; ++i)
    records += perf_bytes::sample_at(i * kMillisecond + i * i % 999'983, 1, "", PERF_RECORD_MISC_USER,
                                     1 + i * i % 97);
  const std::string file = scratch("long.data");
  write_file(file, perf_bytes::file_of({perf_bytes::make_event()}, records));
  const Analysis top = analyze("top --limit 0 " + import_file(file + " --max-raw 64K --on-limit stop"));
  CHECK(top.samples < kSamples);
  CHECK_HAS(top.message("limit_reached"),
            fmt::format(" {} samples are gone", kSamples - static_cast<uint64_t>(top.samples)));
  CHECK(top.sum() == near(kSamples / 1000.0, rounding));
}

TEST_CASE("import: a refusal names its cause, and leaves the earlier result alone") {
  const std::string good = scratch("good.data");
  write_file(good, perf_bytes::file_of({perf_bytes::make_event()}, perf_bytes::sample_at(1)));
  const std::string swapped = scratch("swapped.data");
  write_file(swapped, "2ELIFREP" + contents(good).substr(8));
  const std::string dir = import_file(good);
  const std::string before = sh("ls -lR --full-time " + dir);

  const std::pair<std::string, std::string> refusals[] = {
      {swapped, "byte order"},
      {"/bin/sh", "not a perf.data file"},
      {good + ".absent", "No such file"},
      {good + " --rate 10", "--rate does not go with --import"},
      {good + " --sysroot " + good, "not a folder"},
      {good + " -- true", "either --import or a command"}};
  for (const auto& refusal : refusals) {
    const Outcome outcome =
        run(fmt::format("{}--overwrite -o {} --import {}", collect_command(), dir, refusal.first));
    CHECK(outcome.status == 125);
    CHECK_HAS(outcome.err, refusal.second);
  }
  CHECK(sh("ls -lR --full-time " + dir) == before);
}

}  // namespace
}  // namespace candor::testing
