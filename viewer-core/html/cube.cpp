#include "viewer-core/html/cube.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "schemas/base/units.h"
#include "viewer-core/query/timeline.h"

namespace candor {
namespace {

constexpr size_t kMostBuckets = 2500;
constexpr size_t kFewestBuckets = 250;
constexpr size_t kMostLanes = 256;
constexpr size_t kMostNodes = 250'000;
constexpr size_t kFewestNodes = 16;
constexpr size_t kMostCells = 1'100'000;

double importance(const Amounts& amounts) { return to_seconds(amounts.cpu + amounts.wall + amounts.wait); }

}  // namespace

Cube::Cube(const Selection& selection) : selection_(selection) {
  // 1, 2, 5, 10 ms and so on, so that a range of buckets is easy to type as --from and --to.
  for (int i = 0; buckets() > kMostBuckets; ++i) step_ = i % 3 == 1 ? step_ * 5 / 2 : step_ * 2;
  choose_lanes(selection.totals({.by_thread = true, .by_stack = false}));
  build_tree(selection.totals());
  selection.for_each_sample(
      [&](Nanos time, const Entry& sample) { spread(time - sample.amounts.wait, time, sample); });
  selection.for_each_unsampled(
      [&](Nanos start, Nanos end, const Entry& entry) { spread(start, end, entry); });
}

void Cube::choose_lanes(const std::vector<Entry>& totals) {
  const Profile& profile = selection_.profile();
  std::vector<double> weights(profile.threads.size());
  for (const Entry& entry : totals) weights[entry.thread] += importance(entry.amounts);
  std::vector<uint32_t> threads;
  for (uint32_t id = 1; id < weights.size(); ++id)
    if (weights[id] > 0) threads.push_back(id);
  std::ranges::stable_sort(threads, std::greater(), [&](uint32_t id) { return weights[id]; });
  const auto own = std::span(threads).first(threads.size() > kMostLanes ? kMostLanes - 1 : threads.size());
  std::ranges::sort(own, {}, [&](uint32_t id) {
    const ThreadInfo& thread = profile.threads[id];
    return std::tuple(profile.processes[thread.process].rank, thread.process, thread.tid);
  });
  for (const uint32_t thread : own) lanes_.push_back({thread});
  if (threads.size() > own.size()) lanes_.push_back({0, threads.size() - own.size()});
  lane_of_.resize(weights.size());
  for (size_t i = 0; i < threads.size(); ++i) lane_of_[threads[i]] = std::min(i + 1, lanes_.size());
}

void Cube::build_tree(const std::vector<Entry>& totals) {
  const Profile& profile = selection_.profile();
  nodes_.resize(profile.stacks.size() * 2);
  std::vector<uint32_t> names(profile.functions.size());
  std::vector<const FrameInfo*> frames;
  for (const Entry& entry : totals) {
    selection_.stack_of(entry, frames);
    uint32_t node = 0;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      uint32_t& name = names[(*frame)->function];
      const ModuleInfo& module = profile.module_of(**frame);
      if (name == 0)
        name = tree_.name({profile.functions[(*frame)->function].name, module.name, module.is_system});
      node = tree_.add(node, name);
    }
    nodes_[place_of(entry)] = node;
    tree_.weigh(node, importance(entry.amounts));
  }
  const std::vector<uint32_t> numbers = tree_.cut(kMostNodes);
  for (uint32_t& node : nodes_) node = numbers[node];
}

void Cube::spread(Nanos start, Nanos end, const Entry& entry) {
  const Amounts& amounts = entry.amounts;
  start = std::clamp(start, selection_.from(), selection_.to()) - selection_.from();
  end = std::clamp(end, selection_.from(), selection_.to()) - selection_.from();
  const auto busy = static_cast<uint32_t>(amounts.wall > 0 ? std::max<int64_t>(entry.busy_cores, 1) : 0);
  Times left{amounts.cpu, amounts.wall, amounts.wait};
  do {
    const Nanos until = std::min((start / step_ + 1) * step_, end);
    const double share = until < end ? to_seconds(until - start) / to_seconds(end - start) : 1;
    Times part{};
    for (size_t i = 0; i < part.size(); ++i)
      left[i] -= part[i] = std::llround(static_cast<double>(left[i]) * share);
    add({static_cast<uint32_t>(start / step_), lane_of_[entry.thread], nodes_[place_of(entry)], busy}, part);
    start = until;
  } while (start < end);
  while (times_.size() > kMostCells && coarsen()) {
  }
}

void Cube::add(const Key& key, const Times& times) {
  const uint32_t id = keys_.intern(key);
  if (id == times_.size()) times_.emplace_back();
  for (size_t i = 0; i < times.size(); ++i) times_[id][i] += times[i];
}

bool Cube::coarsen() {
  const uint32_t merged = buckets() > kFewestBuckets ? 2 : 1;
  if (merged == 1 && tree_.size() <= 2 * kFewestNodes) return false;
  step_ *= merged;
  step_raised_ |= merged > 1;
  // A small tree is left alone for as long as time can give way. Each kept node may gain a child.
  const std::vector<uint32_t> numbers =
      tree_.cut(std::max(tree_.size() * 2 / 5, merged > 1 ? kMostNodes / 10 : kFewestNodes));
  for (uint32_t& node : nodes_) node = numbers[node];
  const Interner<Key> keys = std::exchange(keys_, {});
  const std::vector<Times> times = std::exchange(times_, std::vector<Times>(1));
  for (uint32_t id = 1; id < times.size(); ++id)
    add({keys[id].bucket / merged, keys[id].lane, numbers[keys[id].node], keys[id].busy_cores}, times[id]);
  return true;
}

std::vector<std::string> Cube::notes() const {
  std::vector<std::string> notes;
  if (step_raised_) notes.push_back(fmt::format("Time is in steps of {}.", format_duration(step_)));
  if (const double share = tree_.cut_share(); share > 0)
    notes.push_back(fmt::format(
        "For {} of the time, the innermost frames are joined as [smaller calls]; `analyze top` has them all.",
        format_share(share)));
  if (!lanes_.empty() && lanes_.back().thread == 0)
    notes.push_back(fmt::format("The {} least busy threads share one row.", lanes_.back().threads));
  return notes;
}

std::string Cube::json() const {
  std::vector<uint32_t> order(times_.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::sort(order, {}, [&](uint32_t id) { return keys_[id]; });
  std::string text = fmt::format(R"("tree":{{{}}},"cells":{{)", tree_.json());
  std::vector<int64_t> values(order.size());
  const auto column = [&](std::string_view name, auto value_of) {
    std::ranges::transform(order, values.begin(), value_of);
    fmt::format_to(std::back_inserter(text), R"("{}":[{}],)", name, fmt::join(values, ","));
  };
  column("bucket", [&](uint32_t id) { return keys_[id].bucket; });
  column("lane", [&](uint32_t id) { return keys_[id].lane; });
  column("node", [&](uint32_t id) { return keys_[id].node; });
  column("busy", [&](uint32_t id) { return keys_[id].busy_cores; });
  for (size_t i = 0; const char* name : {"cpu", "wall", "wait"})
    column(name, [&, metric = i++](uint32_t id) { return times_[id][metric]; });
  text.back() = '}';
  return text;
}

}  // namespace candor
