#include "collector/storage/writer.h"

#include "schemas/format/layout.h"

namespace candor {

size_t Batch::memory() const {
  size_t bytes = sizeof(Batch) + trace.events.samples.size() * sizeof(Sample) +
                 trace.events.counters.size() * sizeof(uint64_t) + trace.nodes.size() * sizeof(StackNode) +
                 trace.locations.size() * sizeof(Location) + trace.threads.size() * sizeof(Thread);
  for (const Module& module : trace.modules)
    bytes += sizeof(Module) + sizeof(NameSource) + module.path.size();
  return bytes;
}

Writer::Writer(const std::string& folder, LimitPolicy policy, Ledger& ledger, size_t queue_bytes)
    : ledger_(ledger),
      ring_(folder + "/" + layout::kRaw, policy, ledger),
      names_(folder + "/" + layout::kNames, ledger),
      queue_limit_(queue_bytes),
      thread_([this] { run(); }) {}

void Writer::submit(Batch batch) {
  const std::scoped_lock lock(mutex_);
  if (!queue_.empty() && queued_bytes_ + batch.memory() > queue_limit_) {
    if (!batch.trace.events.samples.empty())
      ledger_.record(Extent::of(batch.trace.events).as_loss(Cause::queue_full));
    return;
  }
  queued_bytes_ += batch.memory();
  queue_.push_back(std::move(batch));
  changed_.notify_one();
}

void Writer::finish() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    finishing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Writer::run() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return finishing_ || !queue_.empty(); });
    if (queue_.empty()) break;
    const Batch batch = std::move(queue_.front());
    queue_.pop_front();
    queued_bytes_ -= batch.memory();
    lock.unlock();

    ring_.append(batch.trace);
    stopped_ = ring_.stopped();
    ledger_.publish();
    names_.keep(batch.trace, batch.sources);
  }
  ring_.close();
  names_.close();
}

}  // namespace candor
