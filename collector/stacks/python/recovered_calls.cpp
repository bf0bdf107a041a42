#include "collector/stacks/python/recovered_calls.h"

namespace candor::python {
namespace {

constexpr size_t kMaxPaths = 1024;
constexpr uint32_t kLeastSightings = 3;

}  // namespace

void RecoveredCalls::Sightings::add(uint64_t value, Nanos time) {
  if (count_ >= 2 && value == before_last_) record_.add(value == last_);
  if (count_ > 0 && value != last_) {
    has_changed_ = true;
    same_since_ = time;
  }
  ++count_;
  before_last_ = std::exchange(last_, value);
  last_time_ = time;
}

bool RecoveredCalls::Sightings::holds_at(Nanos time) const {
  if (!has_changed_) return count_ >= kLeastSightings;
  return same_since_ <= time && time <= last_time_ && record_.is_good(kLeastSightings);
}

void RecoveredCalls::add(uint64_t path, const Running& seen, const Look& look) {
  if (by_path_.size() >= kMaxPaths && !by_path_.contains(path)) by_path_.clear();
  Path& entry = by_path_[path];
  entry.round = look.round;
  const uint64_t function = Placed{seen.code, seen.frame.value_or(0)}.key();
  entry.function.add(function, look.time);
  entry.line.add(hash_mix(function, seen.line), look.time);
  entry.last = seen;
}

bool RecoveredCalls::has_sighting(uint64_t path, const Look& look) const {
  const auto found = by_path_.find(path);
  return found != by_path_.end() && found->second.round == look.round;
}

std::optional<Running> RecoveredCalls::running_at(uint64_t path, Nanos time) const {
  const auto found = by_path_.find(path);
  if (found == by_path_.end() || !found->second.function.holds_at(time)) return std::nullopt;
  Running running = found->second.last;
  if (!found->second.line.holds_at(time)) running.line = 0;
  return running;
}

}  // namespace candor::python
