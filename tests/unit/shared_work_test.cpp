// Processes that share tasks through a folder.
#include "viewer-core/job/shared_work.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "schemas/base/error.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

TEST_CASE("workers do each task once, and each returns only when all are done") {
  const std::string folder = scratch("work");
  std::vector<std::string> tasks(40);
  for (size_t i = 0; i < tasks.size(); ++i) tasks[i] = "task-" + std::to_string(i);
  std::vector<std::atomic<int>> runs(tasks.size());
  const auto worker = [&](double position) {
    SharedWork work(folder, {.position = position});
    work.finish(tasks, [&](size_t task, const std::string& path) {
      ++runs[task];
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      Fd::open(path, O_WRONLY | O_CREAT);
    });
    return std::ranges::all_of(tasks,
                               [&](const std::string& task) { return path_exists(work.output_of(task)); });
  };
  std::vector<std::future<bool>> workers;
  for (const double position : {0.0, 0.0, 0.5, 0.99})
    workers.push_back(std::async(std::launch::async, worker, position));
  for (std::future<bool>& saw_all_done : workers) CHECK(saw_all_done.get());
  for (const std::atomic<int>& count : runs) CHECK(count.load() == 1);
}

TEST_CASE("a claim from another host holds while it changes, and is taken over once it does not") {
  const std::string folder = scratch_folder("work");
  const std::string claim = folder + "/task.claim-0";
  write_file(claim, "elsewhere");
  std::string said;
  SharedWork work(folder, {.say = [&](const std::string& message) { said = message; },
                           .heartbeat = 5 * kMillisecond,
                           .dead_after = kSecond});
  const Nanos last_beat = now() + 3 * kSecond / 2;
  const std::jthread owner([&] {
    for (; now() < last_beat; std::this_thread::sleep_for(std::chrono::milliseconds(10)))
      futimens(Fd::open(claim).get(), nullptr);
  });
  Nanos taken_over = 0;
  work.finish({"task"}, [&](size_t, const std::string& path) {
    taken_over = now();
    write_file(path, "");
  });
  CHECK(taken_over > last_beat);
  CHECK_HAS(said, "a process on elsewhere died");
}

TEST_CASE("a task that fails is left for the next worker, and a removed folder ends the wait") {
  SharedWork work(scratch("work"), {});
  CHECK_THROWS_WITH(work.finish({"task"}, [](size_t, const std::string&) { throw Error("no room"); }),
                    "no room");
  CHECK_FALSE(path_exists(work.output_of("task.claim-0")));
  CHECK_FALSE(work.is_gone());
  work.remove();
  CHECK(work.is_gone());
  CHECK_THROWS_AS(work.finish({"task"}, {}), Error);
}

}  // namespace
}  // namespace candor::testing
