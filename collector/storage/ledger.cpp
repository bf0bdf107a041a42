#include "collector/storage/ledger.h"

#include <unistd.h>

#include <algorithm>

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

}  // namespace

void add_loss(std::vector<Loss>& losses, Loss loss) {
  // Only the first entry of a cause keeps its detail, which bounds the text.
  const bool repeated = std::ranges::count(losses, loss.cause, &Loss::cause) > 0;
  loss.detail.resize(repeated ? 0 : std::min(loss.detail.size(), kMaxDetailBytes));
  losses.push_back(std::move(loss));

  const bool full = losses.size() > kMaxLosses;
  Nanos smallest = full ? INT64_MAX : kNearlyTouching;
  size_t into = 0;
  size_t from = 0;
  for (size_t b = full ? 1 : losses.size() - 1; b < losses.size(); ++b)
    for (size_t a = 0; a < b; ++a)
      if (joinable(losses[a], losses[b]) && gap_between(losses[a], losses[b]) < smallest) {
        smallest = gap_between(losses[a], losses[b]);
        into = a;
        from = b;
      }
  if (from == 0) return;
  losses[into].amount += losses[from].amount;
  losses[into].cpu += losses[from].cpu;
  losses[into].start = std::min(losses[into].start, losses[from].start);
  losses[into].end = std::max(losses[into].end, losses[from].end);
  losses.erase(losses.begin() + static_cast<ptrdiff_t>(from));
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
  if (record.size() > kManifestSlotBytes || !file_.write_at(next_slot_ * kManifestSlotBytes, record))
    return false;
  next_slot_ ^= 1;
  return true;
}

bool Ledger::close() {
  update([](Manifest& manifest) { manifest.closed = true; });
  if (!publish()) return false;
  // The record that is kept goes first in the file, and one slot is intact at every instant.
  if (next_slot_ == 1 && !publish()) return true;
  const std::string record = next_revision();
  if (file_.write_at(0, record)) std::ignore = ftruncate(file_.get(), static_cast<off_t>(record.size()));
  return true;
}

}  // namespace candor
