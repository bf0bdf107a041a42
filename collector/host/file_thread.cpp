#include "collector/host/file_thread.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "collector/host/procfs.h"

namespace candor {
namespace {

constexpr size_t kMaxQueuedJobs = 16384;
constexpr Nanos kWaitStep = 2 * kMillisecond;
// Even with empty rings, signals and flushes must get their turn.
constexpr Nanos kLongestWait = kSecond;

}  // namespace

struct FileThread::Queue {
  std::mutex mutex;  // Guards the next four
  std::condition_variable changed;
  std::deque<std::function<void()>> jobs;
  bool working = false;
  bool closed = false;
  std::atomic<uint32_t> server = 0;  // The thread's id, once it has started

  /// Then the delay is not the file system's, and doing the job ourselves would have taken as long.
  bool needs_only_a_core() const {
    if (server == 0) return true;
    const std::optional<ProcessStatus> status = process_status(server);
    return status && status->state == 'R';
  }

  void serve() {
    server = static_cast<uint32_t>(syscall(SYS_gettid));
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return closed || !jobs.empty(); });
      if (closed) return;
      std::function<void()> job = std::move(jobs.front());
      jobs.pop_front();
      working = true;
      lock.unlock();
      job();
      job = nullptr;
      lock.lock();
      working = false;
    }
  }
};

FileThread::FileThread(std::function<bool()> may_wait) : may_wait_(std::move(may_wait)) {
  if (!may_wait_) return;
  queue_ = std::make_shared<Queue>();
  thread_ = std::thread([queue = queue_] { queue->serve(); });
}

FileThread::~FileThread() {
  if (!queue_) return;
  std::unique_lock lock(queue_->mutex);
  queue_->closed = true;
  const bool working = queue_->working;
  lock.unlock();
  queue_->changed.notify_one();
  if (working)
    thread_.detach();
  else
    thread_.join();
}

bool FileThread::enqueue(std::function<void()> job) {
  if (!queue_) {
    job();
    return true;
  }
  std::unique_lock lock(queue_->mutex);
  if (queue_->jobs.size() == kMaxQueuedJobs) return false;
  queue_->jobs.push_back(std::move(job));
  lock.unlock();
  queue_->changed.notify_one();
  return true;
}

bool FileThread::is_behind() {
  if (!behind_) return false;
  const std::scoped_lock lock(queue_->mutex);
  behind_ = queue_->working || !queue_->jobs.empty();
  return behind_;
}

bool FileThread::wait_for(const std::function<bool(Nanos)>& is_ready) {
  if (is_behind()) return false;
  const Nanos deadline = now() + kLongestWait;
  while (!is_ready(kWaitStep)) {
    const bool can_afford_it = now() < deadline && may_wait_();
    if (can_afford_it || queue_->needs_only_a_core()) continue;
    if (is_ready(0)) break;
    behind_ = true;
    return false;
  }
  return true;
}

}  // namespace candor
