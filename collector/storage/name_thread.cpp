#include "collector/storage/name_thread.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "collector/storage/bounded_queue.h"
#include "collector/storage/discard.h"
#include "collector/storage/name_keeper.h"

namespace candor {

/// All that the thread uses.
class NameThread::Work {
 public:
  Work(const std::string& names_path, Ledger& ledger, const WriterSettings& settings)
      : file(names_path, ledger), queue(settings.queue_bytes, settings.wait_for_room), settings_(settings) {}

  void run() {
    NameKeeper keeper(file, settings_);
    while (const std::optional<NameRequest> request = queue.pop()) {
      if (given_up) continue;
      for (const SampledModule& sampled : request->modules) {
        announce(sampled.module.path);
        keeper.keep(sampled);
        queued_addresses -= sampled.addresses.size();
        deferred_addresses = keeper.deferred_addresses();
      }
      announce(kDeferredFiles);
      keeper.end_batch(request->kernel_or_jit_share);
      deferred_addresses = keeper.deferred_addresses();
    }
    if (!given_up) keeper.close();

    const std::scoped_lock lock(mutex_);
    done_ = true;
    progressed_.notify_one();
  }

  /// False if the thread took too long over one file, or over all.
  bool wait_until_done() {
    std::unique_lock lock(mutex_);
    if (settings_.wait_for_room) progressed_.wait(lock, [this] { return done_; });
    const Nanos deadline = now() + settings_.wait_for_all_names;
    while (!done_) {
      const Nanos limit = std::min(settings_.wait_for_one_module, deadline - now());
      if (limit <= 0) return false;
      const uint64_t steps_before = steps_;
      const auto has_progressed = [&] { return done_ || steps_ != steps_before; };
      if (!progressed_.wait_for(lock, std::chrono::nanoseconds(limit), has_progressed)) return false;
    }
    return true;
  }

  std::string why_behind() {
    const std::scoped_lock lock(mutex_);
    return "reading was too slow, at " + reading_;
  }

  NamesFile file;
  BoundedQueue<NameRequest> queue;
  std::atomic<size_t> queued_addresses = 0;    // Submitted, and not yet through the keeper
  std::atomic<size_t> deferred_addresses = 0;  // Waiting in the keeper
  std::atomic<bool> given_up = false;

 private:
  static constexpr const char* kDeferredFiles = "the kernel's symbols or a perf map";

  void announce(const std::string& next_file) {
    const std::scoped_lock lock(mutex_);
    reading_ = next_file;
    ++steps_;
    progressed_.notify_one();
  }

  const WriterSettings settings_;
  std::mutex mutex_;  // Guards the next three
  std::string reading_ = "the start";
  uint64_t steps_ = 0;
  bool done_ = false;
  std::condition_variable progressed_;
};

NameThread::NameThread(const std::string& names_path, Ledger& ledger, const WriterSettings& settings)
    : ledger_(ledger),
      work_(std::make_shared<Work>(names_path, ledger, settings)),
      thread_([work = work_] { work->run(); }) {}

void NameThread::submit(NameRequest request) {
  const size_t addresses = request.address_count();
  work_->queued_addresses += addresses;
  std::optional<NameRequest> refused = work_->queue.push(std::move(request));
  if (!refused) return;
  work_->queued_addresses -= addresses;
  if (addresses > 0)
    ledger_.record({.cause = Cause::names_not_kept, .amount = addresses, .detail = work_->why_behind()});
  discard_in_background(std::move(refused));
}

void NameThread::finish() {
  if (!thread_.joinable()) return;
  work_->queue.close();
  const bool done = work_->wait_until_done();
  work_->given_up = !done;
  const size_t unnamed = work_->queued_addresses + work_->deferred_addresses;
  work_->file.close();
  if (done) return thread_.join();

  thread_.detach();
  // With nothing left to name, it was only closing a file.
  if (unnamed > 0)
    ledger_.record({.cause = Cause::names_not_kept, .amount = unnamed, .detail = work_->why_behind()});
}

}  // namespace candor
