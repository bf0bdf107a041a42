#include "tests/support/product.h"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "schemas/base/text.h"
#include "schemas/format/layout.h"

namespace candor::testing {
namespace {

constexpr int kLibraries = 200;  // That `phases` loads

/// Fills `folder` with what `command` writes to its current folder. `tests/run` lends its tests a folder,
/// CANDOR_TEST_BUILDS, that lasts for one run, so that each command runs once for all of them.
void make_once(const std::string& folder, const std::string& command) {
  const char* builds = std::getenv("CANDOR_TEST_BUILDS");
  if (!builds) {
    sh("cd " + folder + " && " + command);
    return;
  }
  const std::string kept = fmt::format("{}/{:x}", builds, std::hash<std::string>()(command));
  if (!path_exists(kept)) {
    const std::string draft = fmt::format("{}.{}", kept, getpid());
    sh(fmt::format("mkdir {0} && cd {0} && {1}", shell_word(draft), command));
    std::error_code another_test_was_faster;
    std::filesystem::rename(draft, kept, another_test_was_faster);
  }
  std::filesystem::copy(kept, folder, std::filesystem::copy_options::recursive);
}

std::string copy_of(const std::string& program) {
  const std::string path = scratch(program);
  std::filesystem::copy_file(CANDOR_BIN_DIR "/" + program, path);
  std::filesystem::permissions(path, std::filesystem::perms(0755));
  return path + " ";
}

Row to_row(const nlohmann::json& object) {
  Row row;
  for (const auto& item : object.items())
    row.values[item.key()] = item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
  return row;
}

}  // namespace

const std::string& collect_command() {
  static const std::string command = [] {
    const std::string copy = copy_of("collect");
    std::filesystem::copy(CANDOR_BIN_DIR "/../lib/candor", folder_name(copy));
    return copy;
  }();
  return command;
}

const std::string& analyze_command() {
  static const std::string command = copy_of("analyze");
  return command;
}

void need_perf_events() {
  const auto try_perf = [] {
    perf_event_attr attr{.type = PERF_TYPE_SOFTWARE, .size = sizeof attr};
    attr.exclude_kernel = 1;
    if (geteuid() == 0 && setuid(65534) != 0) _exit(1);
    _exit(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0);
  };
  if (run("", {.prepare = try_perf}).status != 0) skip("this machine denies perf events to ordinary users");
}

void deny_perf_events() { deny_system_call(SYS_perf_event_open, EPERM); }

std::string workload(const std::string& name) {
  return shell_word(CANDOR_SOURCE_DIR "/tests/workloads/" + name);
}

std::string build(const std::string& source, const std::string& flags, const std::string& compiler) {
  const std::string name = std::filesystem::path(source).stem();
  const std::string compile =
      fmt::format("{} -O2 -g -fomit-frame-pointer -pthread -I {} -I {} {} -o {} {}", compiler, workload(""),
                  shell_word(CANDOR_SOURCE_DIR "/collector/sdk"), workload(source), name, flags);
  const std::string program = scratch(name);
  // Such a program names the folder that it was built in.
  if (contains(flags, "-gsplit-dwarf"))
    sh("cd " + folder_name(program) + " && " + compile);
  else
    make_once(folder_name(program), compile);
  return program;
}

std::string clang_with_openmp() {
  std::vector<std::string> compilers = {"clang"};
  for (const std::string& name : list_folder("/usr/bin"))
    if (layout::numbered(name, "clang-")) compilers.push_back(name);
  for (const std::string& compiler : compilers)
    if (run(fmt::format("{} -fopenmp {} -o {}", compiler, workload("serial.c"), scratch("serial"))).status ==
        0)
      return compiler;
  skip("no clang has its OpenMP runtime installed");
}

std::string mpirun(int ranks) {
  need_programs("mpicc mpirun");
  // Shared memory and loopback only, and no remote shell.
  return fmt::format(
      "env HOME={0} TMPDIR={0} mpirun --allow-run-as-root --oversubscribe --mca plm isolated --mca pml ob1 "
      "--mca btl self,vader --mca oob_tcp_if_include lo -n {1} ",
      folder_name(scratch("home")), ranks);
}

std::string stored_result(const std::string& name) {
  const std::string dir = scratch("stored");
  sh(fmt::format("cp -r {} {}", shell_word(CANDOR_SOURCE_DIR "/tests/e2e/" + name), dir));
  return dir;
}

std::string build_library(const std::string& function, const std::string& flags) {
  return build("phases_module.c", fmt::format("-shared -fPIC -DNAME={} {}", function, flags));
}

std::string build_phases() {
  const std::string program = build("phases.c", "-ldl");
  const std::string compile = "gcc -O2 -g -c -fPIC -DNAME=work " + workload("phases_module.c");
  const std::string link =
      "ld -shared --eh-frame-hdr --build-id --defsym work$n=work phases_module.o -o modules/libmod$n.so";
  make_once(folder_name(program), fmt::format("{} && mkdir modules && for n in $(seq -w 0 {}); do {}; done",
                                              compile, kLibraries - 1, link));
  return program;
}

std::string build_serial(const std::string& flags, const std::string& compiler) {
  return build("serial.c", "-fopenmp -DSTEPS=4 " + flags, compiler);
}

std::string build_deep() {
  return build("deep.cpp", build("deep_level.f90", "-c -fstack-arrays", "gfortran"), "g++");
}

Recorded record(const std::string& options, const std::string& command, const How& how) {
  const std::string dir = scratch("result");
  return {run(fmt::format("exec {}-o {} {} -- {}", collect_command(), dir, options, command), how), dir};
}

void edit_manifest(const std::string& dir, const std::function<void(Manifest&)>& edit) {
  const std::string path = dir + "/" + layout::kManifest;
  Manifest manifest = decode_manifest(contents(path)).value();
  edit(manifest);
  write_file(path, encode_manifest(manifest));
}

std::string generate(int ranks, int threads, int samples) {
  const std::string dir = scratch("generated");
  sh(fmt::format("{} {} {} {} {} 50 {}", shell_word(CANDOR_BIN_DIR "/generate"), dir, ranks, threads, samples,
                 build("stacks/plain.c")));
  return dir;
}

std::string node_script(const std::string& name) {
  need_programs("node");
  if (!path_exists(CANDOR_SOURCE_DIR "/tests/web/node_modules")) skip("`npm ci` has not run in tests/web");
  return "node " + shell_word(CANDOR_SOURCE_DIR "/tests/web/" + name) + " ";
}

double Row::number(const std::string& key) const {
  REQUIRE_MESSAGE(values.contains(key), key);
  return std::atof(values.at(key).c_str());
}

double Analysis::sum(const std::string& prefix, const std::string& key) const {
  double total = 0;
  for (const Row& row : rows)
    if (row.text("name").starts_with(prefix)) total += row.number(key);
  return total;
}

std::string Analysis::brief() const {
  std::string text = verdict;
  for (const auto& [cause, warning] : warnings) text += " " + cause;
  return text;
}

Analysis analyze(const std::string& arguments, const How& how) {
  Analysis analysis{run(analyze_command() + arguments + " --format json", how)};
  const auto report = nlohmann::json::parse(analysis.out, nullptr, false);
  REQUIRE_MESSAGE(report.is_object(), arguments, "\n", analysis.out, analysis.err);
  const auto& completeness = report.at("completeness");
  analysis.verdict = completeness.at("verdict");
  analysis.samples = completeness.at("samples");
  analysis.exact = completeness.at("stacks").at("exact");
  analysis.partial = completeness.at("stacks").at("partial");
  for (const auto& warning : completeness.at("warnings"))
    analysis.warnings[warning.at("cause")] = to_row(warning);
  for (const auto& row : report.at("rows")) analysis.rows.push_back(to_row(row));
  analysis.joined = completeness.at("joined");
  if (report.contains("findings"))
    for (const auto& finding : report.at("findings")) analysis.findings.push_back(to_row(finding));
  analysis.facts = to_row(report);
  return analysis;
}

std::string Analysis::first_finding() const {
  for (const Row& finding : findings)
    if (finding.text("kind") != "preempted") return finding.text("kind") + " " + finding.text("name");
  return "none";
}

double unsampled(const std::string& dir) { return analyze("top " + dir).sum("[unsampled"); }

Stacks::Stacks(const std::string& arguments)
    : text_(sh(analyze_command() + "export --format folded " + arguments)) {}

double Stacks::seconds(const std::vector<std::string>& frames) const {
  Nanos matching = 0;
  for (const std::string_view line : split(text_, '\n')) {
    if (line.find("[unsampled") != std::string_view::npos) continue;
    const size_t space = line.rfind(' ');
    const auto microseconds = static_cast<Nanos>(to_number(line.substr(space + 1)).value());
    auto wanted = frames.begin();
    for (const std::string_view frame : split(line.substr(0, space), ';'))
      if (wanted != frames.end() &&
          (frame == *wanted || (wanted->starts_with('~') && matches_any(wanted->substr(1), frame))))
        ++wanted;
    if (wanted == frames.end()) matching += microseconds * kMicrosecond;
  }
  return to_seconds(matching);
}

double Stacks::sampled_seconds() const {
  const double all = seconds({});
  REQUIRE(all > 0);
  return all;
}

double Stacks::share(const std::vector<std::string>& frames) const {
  return seconds(frames) / sampled_seconds();
}

double Stacks::share_of_work(const std::vector<std::string>& frames, double work_seconds) const {
  return seconds(frames) / std::min(sampled_seconds(), work_seconds);
}

void check_library_shares(const Recorded& phases, double worst_error) {
  // The truth includes the time that the kernel spent on a library's behalf.
  const Analysis modules = analyze("top --by module --fold-system " + phases.dir);
  const auto library = [](int number) { return fmt::format("libmod{:03}.so", number); };
  double true_total = 0;
  for (int number = 0; number < kLibraries; ++number) true_total += phases.printed(library(number));
  // Loading is in neither total: on a cold machine it can take several percent of the run.
  const double sampled = modules.sum("libmod");
  const double declared_unsampled = unsampled(phases.dir);
  CHECK_MESSAGE(sampled == near(true_total, relative(0.04) + shortfall(declared_unsampled)), modules.out);

  // A host can delay the timer's interrupts for a while, which costs only the library that runs then.
  const double missing = std::clamp(true_total - sampled, 0.0, declared_unsampled);
  const double total = sampled + missing;

  const Analysis weights =
      analyze("sql " + phases.dir + " 'SELECT max(0, max(cpu) - 2 * avg(cpu)) AS late FROM sample_details'");
  const double carried_over = weights.rows.at(0).number("late") / total;
  for (int number = 0; number < kLibraries; ++number) {
    const double truth = phases.printed(library(number)) / true_total;
    const double noise = share_noise(truth, modules.samples).amount;
    const double share = modules.sum(library(number)) / total;
    const Tolerance error = absolute(std::min(noise, worst_error) + carried_over);
    CHECK_MESSAGE(share == near(truth, error + shortfall(missing / total)), library(number));
  }
}

}  // namespace candor::testing
