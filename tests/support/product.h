// Uses `collect` and `analyze` as a script would.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "schemas/format/metadata.h"
#include "tests/support/near.h"
#include "tests/support/process.h"

namespace candor::testing {

/// Copies that every user can run, each followed by a space.
const std::string& collect_command();
const std::string& analyze_command();
/// Skips the test where this machine denies perf events to the users that it tries.
void need_perf_events();

/// For How::prepare: as in a container.
void deny_perf_events();

std::string workload(const std::string& name);
/// Compiles a workload, by default with `-O2 -g` and no frame pointers. The test may change its copy.
std::string build(const std::string& source, const std::string& flags = "",
                  const std::string& compiler = "gcc");
/// A clang that has LLVM's OpenMP runtime, of whichever version is installed. Skips the test if none has.
std::string clang_with_openmp();
/// A library whose only function is `function(seconds)`.
std::string build_library(const std::string& function, const std::string& flags = "");
std::string build_phases();
std::string build_deep();
/// `serial.c`, with OpenMP and few enough steps to take about a second.
std::string build_serial(const std::string& flags = "", const std::string& compiler = "gcc");

/// The start of a line that launches a job on this machine. Skips the test where there is no MPI.
std::string mpirun(int ranks);
/// A copy of a recording that is stored in tests/e2e.
std::string stored_result(const std::string& name);

struct Recorded : Outcome {
  std::string dir;
};
Recorded record(const std::string& options, const std::string& command, const How& how = {});
/// Changes what a finished recording says about itself.
void edit_manifest(const std::string& dir, const std::function<void(Manifest&)>& edit);

/// A made-up result, from `generate`: each rank has `threads` threads and `samples` samples in a real
/// program.
std::string generate(int ranks, int threads, int samples);
/// The start of a line that runs a script of tests/web. Skips the test where its packages are missing.
std::string node_script(const std::string& name);

/// The keys of a JSON object, with their values as text.
struct Row {
  std::map<std::string, std::string> values;

  std::string text(const std::string& key) const {
    return values.contains(key) ? values.at(key) : "(absent)";
  }
  double number(const std::string& key) const;
};

struct Analysis : Outcome {
  std::string verdict;
  double samples = 0;
  double exact = 0;
  double partial = 0;
  double joined = 0;
  std::map<std::string, Row> warnings;  // By cause
  std::vector<Row> rows;
  std::vector<Row> findings;
  Row facts;

  bool warns(const std::string& cause) const { return warnings.contains(cause); }
  std::string message(const std::string& cause) const {
    return warns(cause) ? warnings.at(cause).text("message") : out;
  }
  /// Summed over the rows whose names start with `prefix`.
  double sum(const std::string& prefix = "", const std::string& key = "self") const;
  double share(const std::string& prefix) const { return sum(prefix) / sum(); }
  std::string first() const { return rows.empty() ? "(no rows)" : rows[0].text("name"); }
  /// `kind name` of the first finding, or `none`. A busy machine can add `preempted` to any run, so it is
  /// passed over.
  std::string first_finding() const;
  /// The verdict and the causes.
  std::string brief() const;
};
/// Adds `--format json`, and requires a report.
Analysis analyze(const std::string& arguments, const How& how = {});
/// The CPU seconds that a result says have no sample. A virtual machine that is held up adds to them at
/// random.
double unsampled(const std::string& dir);

/// For how long `plain.c` works in `leaf`, as do most programs of tests/workloads/stacks.
inline constexpr double kLeafSeconds = 0.25;

/// Stacks as the folded export has them, without the time that was not sampled.
class Stacks {
 public:
  explicit Stacks(const std::string& arguments);
  /// The share of the time in stacks that have all these frames, in this order. A frame can be a shell
  /// pattern after a `~`.
  double share(const std::vector<std::string>& frames) const;
  /// The same, but out of no more than the time for which the program is known to work. The rest is start-up
  /// and exit, which a slow machine can make a large part of a short run.
  double share_of_work(const std::vector<std::string>& frames, double work_seconds = kLeafSeconds) const;
  const std::string& text() const { return text_; }

 private:
  double seconds(const std::vector<std::string>& frames) const;
  double sampled_seconds() const;

  std::string text_;
};

/// Compares each library's share with the truth that `phases` printed. It may be off by the noise of its
/// samples, up to `worst_error`, and by the time that one late sample has carried over from others. It may
/// also lack the time that the libraries lack in all, as far as the result declares that unsampled.
void check_library_shares(const Recorded& phases, double worst_error);

/// How far the time of one function may be from the truth, if it ran in `stretches` unbroken pieces. The
/// clock is periodic, so the error does not grow with the time: each end of a piece gains or loses at most a
/// sample.
inline Tolerance edge_noise(int stretches, double rate = 1000) { return absolute(2 * stretches / rate); }

}  // namespace candor::testing
