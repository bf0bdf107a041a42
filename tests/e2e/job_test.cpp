// Big jobs: their summaries, indexing by several processes, classes of ranks, and archives.
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "schemas/base/text.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

constexpr int kBigJob = 300;  // So many that a part has two ranks
constexpr int kOutlier = 129;
constexpr int kSamplesOfTwoSteps = 450;

std::string simulate_job(int ranks = kBigJob, int samples = kSamplesOfTwoSteps) {
  const std::string dir = scratch("job");
  sh(fmt::format("{} {} {} {}", shell_word(CANDOR_BIN_DIR "/simulate_job"), dir, ranks, samples));
  return dir;
}

nlohmann::json report_of(const std::string& arguments) {
  const Outcome outcome = run(analyze_command() + arguments + " --format json");
  REQUIRE_MESSAGE(!outcome.out.empty(), outcome.err);
  return nlohmann::json::parse(outcome.out);
}

/// Rows of equal size may come in any order.
void sort_rows(nlohmann::json& rows) {
  const auto text_of = [](const nlohmann::json& row) {
    std::string text;
    for (const auto& [key, value] : row.items())
      if (!value.is_number_float()) text += value.dump();
    return std::pair(text, std::llround(row.value("total", 0.0) * 1e4));
  };
  const auto is_before = [&](const auto& first, const auto& second) {
    return text_of(first) < text_of(second);
  };
  std::stable_sort(rows.begin(), rows.end(), is_before);
}

/// The first difference beyond rounding, or nothing.
std::string difference(nlohmann::json first, nlohmann::json second) {
  for (nlohmann::json* report : {&first, &second})
    for (nlohmann::json& value : *report)
      if (value.is_array() && !value.empty() && value[0].is_object()) sort_rows(value);
  const nlohmann::json left = first.flatten();
  const nlohmann::json right = second.flatten();
  if (left.size() != right.size()) return fmt::format("{} values against {}", left.size(), right.size());
  for (const auto& [path, value] : left.items()) {
    const nlohmann::json other = right.value(path, nlohmann::json());
    const bool is_close = value.is_number_float() && other.is_number() &&
                          value.get<double>() == near(other.get<double>(), relative(1e-4) + absolute(1e-5));
    if (value != other && !is_close)
      return fmt::format("{}: {} against {}", path, value.dump(), other.dump());
  }
  return {};
}

/// Keeps the sizes of the files and the times of their folders, so that a summary stays current.
void spoil_chunks(const std::string& ranks) {
  sh("for chunk in " + ranks + "/raw/*; do printf spoilt | dd of=$chunk conv=notrunc status=none; done");
}

const char* const kAnsweredBySums[] = {"summary",
                                       "top",
                                       "top --by line --my-code",
                                       "top --by rank,function",
                                       "top --by thread --no-inline",
                                       "top --by module --stacks exact",
                                       "top --metric blame --by line",
                                       "top --metric blame --by rank,function",
                                       "top --by function --thread '*'",
                                       "imbalance",
                                       "stacks",
                                       "check",
                                       "sql 'SELECT * FROM threads'"};

void check_that_sums_and_samples_agree(const std::string& dir, std::vector<std::string> views) {
  views.insert(views.end(), std::begin(kAnsweredBySums), std::end(kAnsweredBySums));
  std::vector<nlohmann::json> from_samples;
  from_samples.reserve(views.size());
  for (const std::string& view : views) from_samples.push_back(report_of(view + " " + dir));
  sh(analyze_command() + "index --sums-only " + dir + " && rm " + dir + "/index.sqlite");
  for (size_t i = 0; i < views.size(); ++i) {
    CAPTURE(views[i]);
    CHECK(difference(report_of(views[i] + " " + dir), from_samples[i]) == "");
    CHECK_FALSE(path_exists(dir + "/index.sqlite"));
  }
}

TEST_CASE("a summary answers as the samples do, for a real job with threads") {
  need_programs("mpicc");
  const std::string program = build("hybrid.c", "-fopenmp", "mpicc");
  const std::string dir = scratch("result");
  sh(fmt::format("{}{}--waits -e page-faults -o {} -- env OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive {} 5",
                 mpirun(3), collect_command(), dir, program));
  check_that_sums_and_samples_agree(
      dir, {"mpi", "top --metric wait --by thread", "top --metric page-faults --by rank", "loops",
            "summary --rank 0", "timeline --rank 2", "mpi --rank 1 --to 0.5", "top --metric wall --rank 0-1",
            "top --metric blame --by line --rank 0", "top --by line --rank 1-2 --from 0.2 --to 0.5"});
}

TEST_CASE("a summary answers as the samples do, for stored teams and locks") {
  for (const char* name : {"format-1-team", "format-1-two-teams"})
    check_that_sums_and_samples_agree(stored_result(name), {});
  for (const char* name : {"format-2-holder", "format-2-python"}) {
    const std::string dir = stored_result(name);
    const nlohmann::json from_samples = report_of(dir);
    sh(analyze_command() + "index --sums-only " + dir + " && rm " + dir + "/index.sqlite");
    CHECK(difference(report_of(dir), from_samples) == "");
  }
}

TEST_CASE("a big job's culprit, waiting and classes come from its summary, without a sample being read") {
  const std::string dir = simulate_job();
  const Outcome indexed = run(analyze_command() + "index --sums-only " + dir);
  CHECK_HAS(indexed.out, "index.sqlite.summary");
  spoil_chunks(dir + "/rank-*");

  const Analysis summary = analyze(dir);
  CHECK(summary.verdict == "complete");
  CHECK(summary.samples == kBigJob * kSamplesOfTwoSteps);
  CHECK(summary.first_finding() == "mpi_wait refine_mesh");
  CHECK_HAS(summary.findings.at(0).text("message"), fmt::format("rank {} is in", kOutlier));
  // In each of two steps, all others wait 40 ms for the outlier alone. Before that, 280 ranks wait 20 ms
  // for 20.
  const double blame = 2 * (299 * 0.04 + 280 * 0.02 / 20);
  CHECK(analyze("top --metric blame " + dir).sum("refine_mesh") == near(blame, relative(0.001)));
  const double in_allreduce = 2 * (280 * 0.08 + 19 * 0.06 + 0.02);
  CHECK(analyze("mpi " + dir).sum("MPI_Allreduce") == near(in_allreduce, relative(0.001)));
  CHECK(analyze("imbalance " + dir).rows.at(0).number("slowest_rank") == kOutlier);
  CHECK(analyze("top --by rank " + dir).rows.size() == kBigJob);
  CHECK(sh("cd " + dir + " && ls -d index*") == "index.sqlite.summary\n");
}

TEST_CASE("ranks fall into classes, with the outlier and its host") {
  const nlohmann::json classes = report_of(simulate_job(kBigJob, 2050)).at("classes");
  REQUIRE(classes.size() == 3);
  CHECK(classes[0]["count"] == 280);
  CHECK(classes[0]["hosts"] == "node0,node1,node2");
  CHECK(classes[1]["count"] == 19);
  CHECK(classes[1]["differs_in"] == "apply_boundary");
  CHECK(classes[1]["outlier"] == 0);
  CHECK(classes[2]["ranks"] == std::to_string(kOutlier));
  CHECK(classes[2]["hosts"] == "node1");
  CHECK(classes[2]["difference"].get<double>() == near(0.6, absolute(0.001)));
  CHECK(classes[2]["outlier"] == 1);

  const std::string alike = simulate_job(40, 170);  // They end before any of them differs.
  CHECK_FALSE(report_of(alike).contains("classes"));
  CHECK(report_of("imbalance " + alike).at("classes").size() == 1);
}

TEST_CASE("zooming into ranks reads only theirs, keeps the job's blame, and notices damage") {
  const std::string dir = simulate_job();
  const double blame = analyze("top --metric blame " + dir).sum("refine_mesh");
  spoil_chunks(dir + "/rank-7");
  const std::string zoom = fmt::format("top --metric blame --rank {} --from 0.25 {}", kOutlier, dir);
  CHECK(analyze(zoom).sum("refine_mesh") == near(blame / 2, relative(0.001)));
  CHECK(analyze(zoom).verdict == "complete");
  CHECK_HAS(analyze("timeline --rank 6-7 " + dir).message("chunk_damaged"), "rank 7");
  CHECK(analyze(dir).verdict == "truncated");
  CHECK_FALSE(path_exists(dir + "/index.sqlite"));
}

TEST_CASE("what a summary cannot answer comes from all samples, and says so") {
  const std::string dir = simulate_job(70);
  const Analysis wall = analyze("top --metric wall " + dir);
  CHECK_HAS(wall.err, "this needs every sample");
  CHECK(wall.sum("refine_mesh") > 0.07);
  CHECK(analyze("sql 'SELECT count(*) AS n FROM sample_details' " + dir).rows.at(0).number("n") ==
        70 * kSamplesOfTwoSteps);
  CHECK_HAS(sh(analyze_command() + "export --format speedscope " + dir), "refine_mesh");
  sh("rm " + dir + "/index.sqlite*");
  CHECK(analyze("index " + dir).facts.text("index") == dir + "/index.sqlite");
}

TEST_CASE("a summary follows changes to the job, and needs no right to write") {
  const std::string dir = simulate_job(70);
  CHECK(analyze(dir).verdict == "complete");
  sh("rm " + dir + "/rank-3/raw/*");
  CHECK_HAS(analyze(dir).message("chunk_missing"), "rank 3");
  sh(fmt::format("rm -r {0}/rank-69 && chmod a-w {0}", dir));
  const Analysis read_only = analyze("top --by line --rank 5 " + dir, {User::ordinary});
  CHECK_HAS(read_only.message("rank_missing"), "rank 69 of 70");
  CHECK(read_only.sum() == near(0.45, rounding));
  sh("chmod u+w " + dir);
}

TEST_CASE("check sees a chunk that is spoilt in place, and any view sees that it is mended") {
  const std::string dir = simulate_job(70);
  const std::string chunk = dir + "/rank-3/raw/chunk-00000000.candor";
  const std::string intact = contents(chunk);
  CHECK(run(analyze_command() + "check " + dir).status == 0);
  spoil_chunks(dir + "/rank-3");
  CHECK(run(analyze_command() + "check " + dir).status == 3);
  REQUIRE(Fd::open(chunk, O_WRONLY).write_at(0, intact));
  CHECK(analyze(dir).verdict == "complete");
}

TEST_CASE("--rebuild leaves no older index of another kind") {
  const std::string dir = simulate_job(70);
  sh(fmt::format("{0}index {1} && {0}top --rebuild {1}", analyze_command(), dir));
  CHECK(sh("cd " + dir + " && ls -d index*") == "index.sqlite.summary\n");
}

TEST_CASE("a launcher's processes share the indexing") {
  const std::string dir = simulate_job();
  const nlohmann::json alone = report_of(dir);
  for (const char* option : {"", "--rebuild"}) {
    sh("rm " + dir + "/index.sqlite*");
    const Outcome together = run(fmt::format("{}{}index {} {}", mpirun(3), analyze_command(), option, dir));
    CHECK(together.status == 0);
    CHECK(together.err == fmt::format("analyze: {}/index.sqlite.summary is up to date\n", dir));
    CHECK(sh("cd " + dir + " && ls -d index*") == "index.sqlite.summary\n");
  }
  spoil_chunks(dir + "/rank-*");
  CHECK(report_of(dir) == alone);
}

TEST_CASE("an indexing process that dies is noticed, and the next one does only what is left") {
  const std::string dir = simulate_job(kBigJob, 2050);
  const std::string work = dir + "/index.sqlite.summary-work";
  const auto count = [&](const std::string& part) {
    return std::ranges::count_if(list_folder(work),
                                 [&](const std::string& name) { return contains(name, part); });
  };
  Process first("exec " + analyze_command() + "index --sums-only " + dir);
  const auto is_stopped_within_a_part = [&] {
    if (count("-part-1.") == 0) return false;
    first.signal(SIGSTOP);
    REQUIRE(
        eventually([&] { return contains(contents(fmt::format("/proc/{}/stat", first.pid())), ") T "); }));
    if (count(".tmp-") > 0) return true;
    first.signal(SIGCONT);
    return false;
  };
  REQUIRE(eventually(is_stopped_within_a_part));
  first.signal(SIGKILL);
  first.wait();

  const std::string after_crash = scratch("after-crash");
  sh(fmt::format("cp -r {} {}", work, after_crash));
  spoil_chunks(dir + "/rank-0");
  const Analysis summary = analyze(dir);
  CHECK_HAS(summary.err, "died while it was indexing");
  CHECK(summary.verdict == "complete");
  CHECK(summary.samples == kBigJob * 2050);
  CHECK_FALSE(path_exists(work));

  // A machine that crashes may leave a finished part empty. Then all is read again.
  sh(fmt::format("rm {0}/index* && mv {1} {2} && truncate -s 0 {2}/*-part-0", dir, after_crash, work));
  CHECK_HAS(analyze(dir).message("chunk_damaged"), "rank 0");
}

TEST_CASE("a job in one file reads as its folder does, and has its names once") {
  const std::string dir = simulate_job(70);
  sh(fmt::format("rm {0}/rank-3/raw/* && truncate -s 100 {0}/rank-4/names.candor", dir));
  const std::string file = scratch("job.candor");
  const char* views[] = {"top --by line", "imbalance", "top --metric wall --rank 2-5"};
  std::vector<nlohmann::json> from_folder;
  for (const std::string view : views) from_folder.push_back(report_of(view + " " + dir));
  CHECK_HAS(sh(fmt::format("{}pack {} --into {} 2>&1", analyze_command(), dir, file)), "Packed ");
  sh("rm -r " + dir);
  for (size_t i = 0; i < std::size(views); ++i)
    CHECK(difference(report_of(fmt::format("{} {}", views[i], file)), from_folder[i]) == "");
  CHECK(analyze(file).warns("chunk_missing"));
  CHECK_HAS(analyze(file).message("chunk_damaged"), "names.candor");
  CHECK(sh("grep -ao kernel_3_17 " + file) == "kernel_3_17\n");
}

TEST_CASE("an archive keeps lines and code, and says when it is damaged") {
  const std::string program = build("burn.c");
  const std::string file = scratch("run.candor");
  sh(fmt::format("{}pack {} --into {} && rm {}", analyze_command(), record("", program + " 0.2").dir, file,
                 program));
  CHECK(analyze("top --by line " + file).first() == "burn.c:7");
  CHECK_FALSE(analyze("asm --function main " + file).rows.empty());
  CHECK_HAS(run(analyze_command() + "pack " + file).err, "--into");
  CHECK_HAS(run(fmt::format("{}pack {} --into /dev/null", analyze_command(), file)).err, "is not an archive");
  const std::string dir = stored_result("format-2");
  CHECK_HAS(run(fmt::format("{0}pack {1} --into {1}/raw/new", analyze_command(), dir)).err,
            "inside the result");
  sh(fmt::format("chmod -R a+rwX {0} && chmod 0 {0}/names.candor", dir));
  const std::string into_new =
      fmt::format("{}pack {} --into {}", analyze_command(), dir, scratch("new.candor"));
  CHECK_HAS(run(into_new, {User::ordinary}).err, "names.candor': Permission denied");

  std::string bytes = contents(file);
  const std::string renamed = scratch("renamed.candor");
  for (size_t at = bytes.find("main"); at != bytes.npos; at = bytes.find("main", at)) bytes[at] = 'r';
  write_file(renamed, bytes);
  CHECK_HAS(analyze(renamed).message("chunk_damaged"), "names.candor");
  sh("truncate -s 20000 " + file);
  const Outcome cut = run(analyze_command() + file);
  CHECK(cut.status == 2);
  CHECK_HAS(cut.err, "damaged or cut short");
  CHECK_HAS(run(analyze_command() + workload("burn.c")).err, "neither a result's folder nor");
}

TEST_CASE("a stored archive of version 1 opens") {
  const Analysis top = analyze("top --by rank,function " + stored_result("archive-1.candor"));
  CHECK(top.verdict == "complete");
  CHECK(top.samples == 2 * 250);
  CHECK(top.sum("1 | refine_mesh") == near(0.06, rounding));
}

}  // namespace
}  // namespace candor::testing
