// The gate's judgement of made-up runs, which have no chance in them.
#include "viewer-core/report/growth.h"

#include "tests/support/near.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

struct Work {
  std::string name;
  double cpu;
  double cores = 2;
};

/// Other programs stretch its wall time by the share `delay`.
Tally made_up_run(const std::vector<Work>& functions, double pace, double delay = 0) {
  Tally run;
  for (const Work& work : functions) {
    const double wall = work.cpu * pace / work.cores;
    for (TallyRow* row : {&run.rows[work.name], &run.whole}) {
      (*row)[Measure::cpu].value += work.cpu * pace;
      (*row)[Measure::wall].value += wall * (1 + delay);
      row->preempted += wall * delay;
    }
  }
  run.foreign_delay = run.whole.preempted;
  run.samples = 1000 * run.whole[Measure::cpu].value;
  return run;
}

std::vector<Work> solver(double eos_factor = 1, double assemble_cores = 2) {
  return {{"flux", 1.8}, {"eos", 1.5 * eos_factor}, {"limit", 0.7}, {"assemble", 0.5, assemble_cores}};
}

std::vector<Tally> at_paces(const std::vector<Work>& functions, const std::vector<double>& paces) {
  std::vector<Tally> runs;
  runs.reserve(paces.size());
  for (const double pace : paces) runs.push_back(made_up_run(functions, pace));
  return runs;
}

/// The functions that fail; otherwise `total` if only that does, or the kind of doubt, or `pass`.
std::string judgement_of(const Tally& now, const std::vector<Tally>& baselines) {
  constexpr const char* kDoubts[] = {"pass", "noise", "slower machine", "faster machine", "preempted"};
  const GrowthJudge judge(now, baselines, 0.05);
  std::string failed;
  Doubt doubt = Doubt::none;
  const auto fails = [&](const ChangeRow& row) {
    const Finding cpu = judge.judge(row, Measure::cpu);
    const Finding wall = judge.judge(row, Measure::wall);
    doubt = std::max({doubt, cpu.doubt, wall.doubt});
    return cpu.status != 0 || wall.status != 0;
  };
  for (const ChangeRow& row : judge.measured().rows)
    if (fails(row)) failed += row.name;
  if (fails(judge.measured().whole) && failed.empty()) return "total";
  return failed.empty() ? kDoubts[static_cast<size_t>(doubt)] : failed;
}

TEST_CASE("on a drifting machine, a slower function and a lost pragma fail at any pace") {
  const std::vector<Tally> baselines = at_paces(solver(), {1, 1.07, 0.95});
  for (const double pace : {0.93, 1.0, 1.12}) {
    CAPTURE(pace);
    CHECK(judgement_of(made_up_run(solver(1.35), pace), baselines) == "eos");
    CHECK(judgement_of(made_up_run(solver(1, 1), pace), baselines) == "assemble");
  }
}

TEST_CASE("a slowdown of everything is inconclusive up to 15%, and fails beyond") {
  const std::vector<Tally> baselines = at_paces(solver(), {1, 1.07, 0.95});
  for (const double pace : {0.8, 0.93, 1.04})
    CHECK(judgement_of(made_up_run(solver(), pace), baselines) == "pass");
  CHECK(judgement_of(made_up_run(solver(), 1.12), baselines) == "slower machine");
  CHECK(judgement_of(made_up_run(solver(), 1.3), baselines) == "total");
}

TEST_CASE("what other programs took is no regression, and no pass") {
  const std::vector<Tally> baselines = at_paces(solver(), {1, 1, 1});
  CHECK(judgement_of(made_up_run(solver(), 1, 0.8), baselines) == "preempted");
  CHECK(judgement_of(made_up_run(solver(1.35), 1, 0.8), baselines) == "eos");
}

TEST_CASE("where one function has most of the time, the others do not set the pace") {
  const auto pair = [](double main, double rest, double cores = 2) {
    return std::vector<Work>{{"main", 3 * main, cores}, {"rest", 2 * rest}};
  };
  const std::vector<Tally> steady = at_paces(pair(1, 1), {1, 1, 1});
  CHECK(judgement_of(made_up_run(pair(1.12, 1), 1), steady) == "main");
  CHECK(judgement_of(made_up_run(pair(1, 1.15), 1), steady) == "rest");
  CHECK(judgement_of(made_up_run(pair(1, 0.7), 1), steady) == "pass");
  CHECK(judgement_of(made_up_run(pair(0.7, 1), 1), steady) == "pass");
  CHECK(judgement_of(made_up_run(pair(1, 1), 1.12), steady) == "slower machine");

  const std::vector<Tally> drifting = at_paces(pair(1, 1), {1, 1.07, 0.95});
  CHECK(judgement_of(made_up_run(pair(1.2, 1), 1), drifting) == "noise");
  CHECK(judgement_of(made_up_run(pair(1, 1, 1.5), 1), drifting) == "main");
}

TEST_CASE("a function that has not grown never fails, even if all others have shrunk") {
  CHECK(judgement_of(made_up_run(solver(1.2), 0.86), at_paces(solver(), {1, 1, 1})) == "faster machine");
}

TEST_CASE("a large function that has become much faster casts no doubt on the others") {
  const auto trio = [](double first) { return std::vector<Work>{{"a", first}, {"b", 3.5}, {"c", 2}}; };
  CHECK(judgement_of(made_up_run(trio(2.2), 1), at_paces(trio(4.5), {1, 1, 1})) == "pass");
}

TEST_CASE("a faster machine does not hide the growth of a function that has most of the time") {
  std::vector<Tally> baselines = at_paces({{"main", 4}}, {1, 1, 1});
  for (Tally& baseline : baselines) baseline.probe_time = 1000;
  Tally now = made_up_run({{"main", 4 * 1.15}}, 0.9);
  now.probe_time = 900;
  CHECK(judgement_of(now, baselines) == "faster machine");
}

TEST_CASE("one baseline cannot give a pass, unless the run is faster by more than the noise can hide") {
  const std::vector<Tally> one = at_paces(solver(), {1});
  CHECK(judgement_of(made_up_run(solver(), 1), one) == "noise");
  CHECK(judgement_of(made_up_run(solver(), 0.7), one) == "pass");
}

}  // namespace
}  // namespace candor::testing
