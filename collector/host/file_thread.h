// Does the file reads that the pipeline needs, so that a slow file system cannot keep it from the rings.
//
// The pipeline starts a job, and waits for it only as long as the source can afford. After that it goes on
// without the result, and does not wait again until this thread has caught up. The job still runs, and a
// later sample finds its result. So a job must own all that it uses.
#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "schemas/base/clock.h"

namespace candor {

template <class Result>
using FileJob = std::shared_future<Result>;

/// The job's result if it is there already.
template <class Result>
const Result* result_if_ready(const FileJob<Result>& job) {
  const bool is_ready = job.valid() && job.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  return is_ready ? &job.get() : nullptr;
}

class FileThread {
 public:
  /// `may_wait` says whether the source can afford another moment. Without it there is no thread, and jobs
  /// run at once, however long they take.
  explicit FileThread(std::function<bool()> may_wait = {});
  /// Leaves a thread that hangs in a read behind.
  ~FileThread();
  FileThread(const FileThread&) = delete;
  FileThread& operator=(const FileThread&) = delete;

  /// Jobs run in order. The result is not `valid` if the queue is full.
  template <class Work>
  auto start(Work work) -> FileJob<decltype(work())> {
    // The task would keep what the work has captured for as long as its result.
    auto run_once = [work = std::optional(std::move(work))]() mutable {
      const Work running = std::move(*work);
      work.reset();
      return running();
    };
    auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(run_once));
    FileJob<decltype(work())> job = task->get_future().share();
    return enqueue([task] { (*task)(); }) ? job : decltype(job)();
  }

  /// The job's result, or null if it is late.
  template <class Result>
  const Result* await(const FileJob<Result>& job) {
    const auto is_ready = [&](Nanos within) {
      return job.wait_for(std::chrono::nanoseconds(within)) == std::future_status::ready;
    };
    if (job.valid() && (is_ready(0) || wait_for(is_ready))) return &job.get();
    missed_ = true;
    return nullptr;
  }

  /// Starts `job` unless that has been done, and awaits it.
  template <class Result, class Work>
  const Result* load(FileJob<Result>& job, Work work) {
    if (!job.valid()) job = start(std::move(work));
    return await(job);
  }

  /// Closing a file can block too. This lets go of `owner` on the thread.
  void release(std::shared_ptr<const void> owner) {
    enqueue([owner = std::move(owner)] {});
  }

  /// Whether a job has been late, and the thread is still busy.
  bool is_behind();
  /// Whether a result has been late since the last call.
  bool take_miss() { return std::exchange(missed_, false); }

 private:
  struct Queue;

  bool enqueue(std::function<void()> job);
  bool wait_for(const std::function<bool(Nanos)>& is_ready);

  std::function<bool()> may_wait_;
  std::shared_ptr<Queue> queue_;
  std::thread thread_;
  bool behind_ = false;
  bool missed_ = false;
};

}  // namespace candor
