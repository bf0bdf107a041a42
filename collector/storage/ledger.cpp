#include "collector/storage/ledger.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "schemas/base/error.h"

namespace candor {
namespace {

constexpr size_t kMaxLosses = 64;
constexpr size_t kMaxDetailBytes = 300;
constexpr size_t kMaxCommandBytes = 1024;
constexpr Nanos kNearlyTouching = 10 * kMillisecond;

/// A loss of unknown size must not hide inside one of known size.
bool joinable(const Loss& a, const Loss& b) {
  return a.cause == b.cause && (a.amount == 0) == (b.amount == 0);
}

Nanos gap_between(const Loss& a, const Loss& b) {
  return std::max(a.start, b.start) - std::min(a.end, b.end);
}

struct LossPair {
  size_t earlier;
  size_t later;
};

/// The joinable entries with the smallest gap below `gap_limit`, the later of which is at `from` or beyond.
std::optional<LossPair> closest_pair(const std::vector<Loss>& losses, size_t from, Nanos gap_limit) {
  std::optional<LossPair> closest;
  for (size_t later = from; later < losses.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      if (!joinable(losses[earlier], losses[later])) continue;
      const Nanos gap = gap_between(losses[earlier], losses[later]);
      if (gap >= gap_limit) continue;
      gap_limit = gap;
      closest = LossPair{earlier, later};
    }
  }
  return closest;
}

void join(std::vector<Loss>& losses, LossPair pair) {
  Loss& kept = losses[pair.earlier];
  const Loss& absorbed = losses[pair.later];
  kept.amount += absorbed.amount;
  kept.cpu += absorbed.cpu;
  kept.start = std::min(kept.start, absorbed.start);
  kept.end = std::max(kept.end, absorbed.end);
  losses.erase(losses.begin() + static_cast<ptrdiff_t>(pair.later));
}

}  // namespace

void add_loss(std::vector<Loss>& losses, Loss loss) {
  // Only the first entry of a cause keeps its detail, which bounds the text.
  const bool repeated = std::ranges::count(losses, loss.cause, &Loss::cause) > 0;
  if (repeated) loss.detail.clear();
  if (loss.detail.size() > kMaxDetailBytes) loss.detail.resize(kMaxDetailBytes);
  losses.push_back(std::move(loss));

  // A full list joins any two entries. Otherwise only the new one is joined, to one that it nearly touches.
  const bool full = losses.size() > kMaxLosses;
  const size_t newest = losses.size() - 1;
  const auto pair = full ? closest_pair(losses, 1, INT64_MAX) : closest_pair(losses, newest, kNearlyTouching);
  if (pair) join(losses, *pair);
}

Ledger::Ledger(Fd file, Run run) : file_(std::move(file)), manifest_{.run = std::move(run)} {
  std::string& command = manifest_.run.command;
  if (command.size() > kMaxCommandBytes) command = command.substr(0, kMaxCommandBytes - 3) + "...";
  std::string slots = next_revision();
  slots.resize(2 * kManifestSlotBytes);
  if (!file_.write_at(0, slots)) throw_system_error("cannot write the result's manifest");
  next_slot_ = 1;
}

void Ledger::record(Loss loss) {
  const std::scoped_lock lock(mutex_);
  add_loss(manifest_.losses, std::move(loss));
}

void Ledger::update(const std::function<void(Manifest&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(manifest_);
}

Manifest Ledger::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return manifest_;
}

std::string Ledger::next_revision() {
  update([](Manifest& manifest) { ++manifest.revision; });
  return encode_manifest(snapshot());
}

bool Ledger::publish() {
  const std::string record = next_revision();
  if (record.size() > kManifestSlotBytes) return false;
  if (!file_.write_at(next_slot_ * kManifestSlotBytes, record)) return false;
  next_slot_ = 1 - next_slot_;
  return true;
}

bool Ledger::close() {
  update([](Manifest& manifest) { manifest.closed = true; });
  if (!publish()) return false;
  // The recording is closed, and the rest only saves space. The record that is kept goes into the first
  // slot, so the second must hold a closing record while that is written.
  const bool is_only_in_first_slot = next_slot_ == 1;
  if (is_only_in_first_slot) {
    const bool copied = publish();
    if (!copied) return true;
  }
  const std::string record = next_revision();
  if (file_.write_at(0, record)) std::ignore = ftruncate(file_.get(), static_cast<off_t>(record.size()));
  return true;
}

}  // namespace candor
