#include "collector/stacks/python/steady_calls.h"

#include <algorithm>

namespace candor::python {
namespace {

constexpr Nanos kLongestInterval = 100 * kMillisecond;
constexpr uint32_t kLeastTrials = 3;
constexpr size_t kMaxRecords = 8192;
constexpr size_t kBytesPerRecord = 48;
constexpr uint64_t kNoCall = 0;

/// What a read has at `depth`, as a number; nothing if it does not know.
std::optional<uint64_t> call_at(const CallChain& chain, size_t depth) {
  if (depth >= chain.calls.size()) return chain.is_whole ? std::optional(kNoCall) : std::nullopt;
  const Call& call = chain.calls[depth];
  return call.code->serial * 2 + (call.is_entry ? 1 : 0);
}

bool are_close(const CallChain& before, const CallChain& after) {
  return after.time - before.time <= kLongestInterval;
}

}  // namespace

ReadHistory::Records& ReadHistory::records_of_caller(const CallChain& chain, size_t depth) {
  return records_[depth == 0 ? 0 : chain.calls[depth - 1].code->serial];
}

void ReadHistory::test_on_middle_read() {
  const auto& [first, middle, last] = reads_;
  if (!are_close(first, middle) || !are_close(middle, last) || middle.calls.empty()) return;
  for (size_t depth = 0;; ++depth) {
    const std::optional<uint64_t> expected = call_at(first, depth);
    if (!expected || expected != call_at(last, depth)) return;
    const bool was_right = call_at(middle, depth) == expected;
    records_of_caller(first, depth).callee.add(was_right);
    if (!was_right || expected == kNoCall) return;
    const uint32_t line = first.calls[depth].line();
    if (line == last.calls[depth].line())
      records_of_caller(first, depth + 1).line.add(middle.calls[depth].line() == line);
  }
}

SteadyCalls ReadHistory::steady_between(const CallChain& before, const CallChain& after) {
  SteadyCalls steady;
  for (size_t depth = 0; are_close(before, after); ++depth) {
    const std::optional<uint64_t> seen = call_at(before, depth);
    if (!seen || seen != call_at(after, depth) ||
        !records_of_caller(before, depth).callee.is_good(kLeastTrials))
      break;
    steady.is_whole = seen == kNoCall;
    if (steady.is_whole) break;
    const Call& call = after.calls[depth];
    const bool line_is_steady = call.line() == before.calls[depth].line() &&
                                records_of_caller(before, depth + 1).line.is_good(kLeastTrials);
    steady.calls.push_back({call, line_is_steady ? call.line() : 0});
  }
  return steady;
}

void ReadHistory::add(CallChain chain) {
  if (records_.size() > kMaxRecords) records_.clear();
  std::shift_left(reads_.begin(), reads_.end(), 1);
  reads_.back() = std::move(chain);
  test_on_middle_read();
  steady_ = {std::move(steady_[1]), steady_between(reads_[1], reads_[2])};
}

const SteadyCalls& ReadHistory::steady_at(Nanos time) const {
  static const SteadyCalls kNone;
  if (time < reads_[0].time || time > reads_[2].time) return kNone;
  return steady_[time < reads_[1].time ? 0 : 1];
}

size_t ReadHistory::memory() const {
  size_t bytes = records_.size() * kBytesPerRecord;
  for (const CallChain& read : reads_) bytes += read.calls.size() * (sizeof(Call) + sizeof(SteadyCall));
  return bytes;
}

}  // namespace candor::python
