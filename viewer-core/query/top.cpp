// A group is a pair: a context (thread, process, CPU, rank and region, as far as they are asked for) and a
// piece of code (function, module or line). An entry adds to the self amount of one group, that of its
// innermost frame and region. It adds to the total of every group on its stack, but once only, however deep
// the recursion.
//
// Following each stack to its root would cost its depth. Instead, the entries of one context are sorted into
// the preorder of the call tree, and one walk hands each frame the sum of everything beneath it.
#include "viewer-core/query/top.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "schemas/base/file.h"
#include "viewer-core/query/tree_walk.h"

namespace candor {
namespace {

struct Key {
  std::array<uint32_t, 4> ids{};

  uint64_t key() const { return hash_mix(uint64_t{ids[0]} << 32 | ids[1], uint64_t{ids[2]} << 32 | ids[3]); }
  bool operator==(const Key&) const = default;
};

/// Numbers what the dimensions tell apart.
class GroupKeys {
 public:
  GroupKeys(const Profile& profile, const std::vector<Dimension>& dimensions) : profile_(profile) {
    for (const Dimension dimension : dimensions) wanted_ |= 1U << static_cast<unsigned>(dimension);
    std::map<std::string_view, uint32_t> by_path;  // Each process has its own module of JIT code.
    for (const ModuleInfo& module : profile.modules)
      module_groups_.push_back(by_path.try_emplace(module.path, by_path.size()).first->second);
    std::map<std::string_view, uint32_t> by_program;
    for (const ProcessInfo& process : profile.processes)
      program_groups_.push_back(by_program.try_emplace(process.program, by_program.size()).first->second);
    code_keys_.resize(profile.frames.size());
  }

  bool wants(Dimension dimension) const { return wanted_ & 1U << static_cast<unsigned>(dimension); }
  bool wants_code() const {
    return wants(Dimension::function) || wants(Dimension::module) || wants(Dimension::line);
  }

  /// What the code dimensions make of a frame.
  uint32_t code_key(const FrameInfo& frame) {
    uint32_t& key = code_keys_[&frame - profile_.frames.data()];
    if (key != 0) return key;
    const bool by_line = wants(Dimension::line) && frame.line != 0;
    const bool by_function = wants(Dimension::function) || (wants(Dimension::line) && !by_line);
    const uint32_t module =
        wants(Dimension::module) ? module_groups_[profile_.functions[frame.function].module] : 0;
    // A function implies its module. Odd numbers are functions, and even ones modules.
    const uint32_t function_or_module = by_function ? frame.function * 2 + 1 : module * 2;
    const uint32_t file = by_line ? frame.file : 0;
    const uint32_t line = by_line ? frame.line : 0;
    key = code_.intern({{function_or_module, file, line}});
    return key;
  }

  /// What the other dimensions make of an entry.
  uint32_t context_key(const Entry& entry, uint32_t region) {
    const uint32_t process = profile_.threads[entry.thread].process;
    const auto rank = profile_.rank_of(entry.thread, entry.recording);
    const uint32_t rank_key = wants(Dimension::rank) && rank ? *rank + 1 : 0;
    // Time without samples has no thread, and keeps its own rows, unless it belongs to a rank.
    const bool by_rank_alone = wanted_ == 1U << static_cast<unsigned>(Dimension::rank);
    const bool joins_its_rank = by_rank_alone && rank_key != 0;
    if (!entry.sampled && !joins_its_rank) return contexts_.intern({{entry.stack, UINT32_MAX, rank_key}});
    uint32_t task = 0;
    if (wants(Dimension::program)) task = program_groups_[process];
    if (wants(Dimension::process)) task = process;
    if (wants(Dimension::thread)) task = entry.thread;
    const uint32_t cpu = wants(Dimension::cpu) ? entry.cpu : 0;
    const uint32_t region_name = profile_.marker_names[region].first_with_name;
    return contexts_.intern({{task, cpu, rank_key, region_name}});
  }

 private:
  const Profile& profile_;
  unsigned wanted_ = 0;
  std::vector<uint32_t> module_groups_;
  std::vector<uint32_t> program_groups_;
  std::vector<uint32_t> code_keys_;
  Interner<Key> code_;
  Interner<Key> contexts_;
};

class Grouper {
 public:
  Grouper(const Selection& selection, const std::vector<Dimension>& dimensions)
      : selection_(selection),
        profile_(selection.profile()),
        keys_(profile_, dimensions),
        latest_(profile_.frames.size()) {}

  Groups run(std::span<const Entry> entries) {
    items_.reserve(keys_.wants_code() ? entries.size() : 0);
    for (const Entry& entry : entries) add(entry);
    if (keys_.wants_code()) add_callers();

    std::vector<uint32_t> order(rows_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](uint32_t row) {
      return std::pair(selection_.amount(selves_[row]), rows_[row].total.amount);
    });
    groups_.rows.reserve(order.size());
    for (const uint32_t id : order) {
      const Row& row = rows_[id];
      groups_.rows.push_back({examples_[row.context], row.frame, selves_[id], row.total});
    }
    return std::move(groups_);
  }

 private:
  struct Row {
    const FrameInfo* frame;
    uint32_t context;
    bool on_path = false;  // So that recursion counts once
    Inclusive total;
  };
  struct Latest {
    uint32_t context = 0;
    uint32_t row = 0;
  };
  struct Item {
    uint32_t walk;   // Twice the context, and one more if libraries' frames are folded
    uint32_t place;  // At first the stack
    Inclusive amount;
  };

  uint32_t row_of(uint32_t context, const FrameInfo& frame) {
    Latest& latest = latest_[&frame - profile_.frames.data()];
    if (latest.context == context) return latest.row;
    latest = {context, row_keys_.intern({{context, keys_.code_key(frame)}}) - 1};
    if (latest.row == rows_.size()) {
      rows_.push_back({&frame, context});
      selves_.emplace_back();
    }
    return latest.row;
  }

  void add(const Entry& entry) {
    const Amounts& amounts = entry.amounts;
    const Inclusive amount{selection_.amount(amounts), amounts.wall, amounts.busy, amounts.underused};
    const bool has_counts = std::ranges::any_of(amounts.counters, [](int64_t count) { return count != 0; });
    if (amount.amount == 0 && amounts.regions == 0 && !has_counts) return;
    groups_.all += amounts;
    if (entry.sampled) groups_.sampled += amounts;
    // It counts for each of the regions that it is in, and as its own for the innermost.
    contexts_.clear();
    for (uint32_t region = entry.region; contexts_.empty() || region != 0;
         region = profile_.marker_names[region].parent) {
      const uint32_t context = keys_.context_key(entry, region);
      if (std::ranges::count(contexts_, context) > 0) continue;
      if (context == examples_.size()) examples_.emplace_back(entry).region = region;
      const uint32_t row = row_of(context, selection_.leaf_of(entry.stack));
      if (contexts_.empty()) selves_[row] += amounts;
      contexts_.push_back(context);
      if (!keys_.wants_code()) {
        rows_[row].total += amount;
        continue;
      }
      items_.push_back({context * 2 + selection_.folds(entry.stack), entry.stack, amount});
      if (kind_of(entry.end) != StackKind::partial) continue;
      const uint32_t root = row_of(context, selection_.partial_root());
      rows_[root].total += amount;
    }
  }

  void add_callers() {
    const Preorder tree(profile_.stacks);
    for (Item& item : items_) item.place = tree.place_of(item.place);
    std::ranges::sort(items_, {}, [](const Item& item) { return uint64_t{item.walk} << 32 | item.place; });
    constexpr uint32_t kNewFrame = UINT32_MAX;
    std::vector<uint32_t> entered;  // For each frame on the path, the rows that it is the first to have
    for (auto first = items_.begin(), last = first; first != items_.end(); first = last) {
      const uint32_t walk = first->walk;
      last = std::find_if(first, items_.end(), [&](const Item& item) { return item.walk != walk; });
      const uint32_t context = walk / 2;
      const bool folded = walk % 2 == 1;
      const auto enter = [&](uint32_t location) {
        entered.push_back(kNewFrame);
        for (const FrameInfo& frame : profile_.frames_at(location)) {
          if (!selection_.shows(frame, folded)) continue;
          const uint32_t row = row_of(context, frame);
          if (!std::exchange(rows_[row].on_path, true)) entered.push_back(row);
        }
      };
      const auto leave = [&](const Inclusive& sum) {
        for (; entered.back() != kNewFrame; entered.pop_back()) {
          rows_[entered.back()].total += sum;
          rows_[entered.back()].on_path = false;
        }
        entered.pop_back();
      };
      tree.walk(std::span(first, last), enter, leave);
    }
  }

  const Selection& selection_;
  const Profile& profile_;
  GroupKeys keys_;
  Interner<Key> row_keys_;
  std::vector<Latest> latest_;  // By frame
  std::vector<Row> rows_;
  std::vector<Amounts> selves_;     // By row
  std::vector<Entry> examples_{1};  // By context
  std::vector<uint32_t> contexts_;
  std::vector<Item> items_;
  Groups groups_;
};

/// Adds an entry for each region and thread, with how often it ended and how long it lasted.
void add_ended_regions(const Selection& selection, std::vector<Entry>& entries) {
  std::map<std::pair<MarkerNameId, uint32_t>, Amounts> ended;
  selection.for_each_marker(false, [&](const Marker& marker) {
    if (marker.kind != SampleKind::region) return;
    ended[{marker.name, marker.thread}] += {.regions = marker.count, .in_regions = marker.elapsed};
  });
  for (const auto& [key, amounts] : ended) {
    const auto [name, thread] = key;
    entries.push_back({.thread = thread, .amounts = amounts, .region = static_cast<uint32_t>(name)});
  }
}

}  // namespace

bool counts_regions(const std::vector<Dimension>& dimensions) {
  const auto has = [&](Dimension dimension) { return std::ranges::count(dimensions, dimension) > 0; };
  const bool by_code = has(Dimension::function) || has(Dimension::module) || has(Dimension::line);
  return has(Dimension::region) && !by_code && !has(Dimension::cpu);
}

Groups group_by(const Selection& selection, const std::vector<Dimension>& dimensions) {
  const auto has = [&](Dimension dimension) { return std::ranges::count(dimensions, dimension) > 0; };
  const bool by_thread =
      has(Dimension::thread) || has(Dimension::process) || has(Dimension::program) || has(Dimension::rank);
  std::vector<Entry> entries = selection.totals(
      {.by_thread = by_thread,
       .by_cpu = has(Dimension::cpu),
       .by_region = has(Dimension::region),
       .by_stack = has(Dimension::function) || has(Dimension::module) || has(Dimension::line),
       .by_line = has(Dimension::line)});
  if (counts_regions(dimensions)) add_ended_regions(selection, entries);
  // Every entry needs a stack. Where nothing is counted by code, it does not matter which.
  const Profile& profile = selection.profile();
  const uint32_t any_stack = required_id(profile.meta("idle_stack"), profile.stacks.size());
  for (Entry& entry : entries)
    if (entry.stack == 0) entry.stack = any_stack;
  return group_by(selection, dimensions, entries);
}

Groups group_by(const Selection& selection, const std::vector<Dimension>& dimensions,
                std::span<const Entry> entries) {
  return Grouper(selection, dimensions).run(entries);
}

std::string line_label(const Profile& profile, const FrameInfo& frame) {
  return frame.line == 0 ? "" : fmt::format("{}:{}", base_name(profile.files[frame.file]), frame.line);
}

std::string label_of(const Profile& profile, const Group& group, Dimension dimension) {
  const std::string& function = profile.functions[group.frame->function].name;
  const Entry& entry = group.example;
  if (dimension == Dimension::rank && !entry.sampled && profile.recordings[entry.recording].rank)
    return std::to_string(profile.recordings[entry.recording].rank.value_or(0));
  if (!entry.sampled) return function;
  const ThreadInfo& thread = profile.threads[entry.thread];
  const ProcessInfo& process = profile.processes[thread.process];
  switch (dimension) {
    case Dimension::function: return function;
    case Dimension::module: return profile.module_of(*group.frame).name;
    case Dimension::line: return group.frame->line != 0 ? line_label(profile, *group.frame) : function;
    case Dimension::thread: return thread.name;
    case Dimension::process: return process.name;
    case Dimension::program: return base_name(process.program);
    case Dimension::cpu: return std::to_string(entry.cpu);
    case Dimension::rank: return process.rank ? std::to_string(*process.rank) : "[no rank]";
    case Dimension::region:
      return entry.region != 0 ? profile.marker_names[entry.region].name : "[no region]";
  }
  return {};
}

Interval sampling_interval(double share, double samples) {
  constexpr double kZ = 1.959964;
  if (!(samples > 0)) return {0, 1};
  const double pull = kZ * kZ / samples;
  const double centre = (share + pull / 2) / (1 + pull);
  const double radius = std::sqrt(pull * std::max(share * (1 - share), 0.0) + pull * pull / 4) / (1 + pull);
  return {std::clamp(centre - radius, 0.0, share), std::max(std::min(centre + radius, 1.0), share)};
}

double effective_samples(const Amounts& part, const Amounts& whole) {
  // Thinning makes weights unequal; the heavier of the two mean weights gives the wider interval.
  const auto mean_weight = [](const Amounts& amounts) {
    return amounts.cpu > 0 ? amounts.cpu_squares / static_cast<double>(amounts.cpu) : 0;
  };
  const double weight = std::max(mean_weight(part), mean_weight(whole));
  return weight > 0 ? static_cast<double>(whole.cpu) / weight : 0;
}

}  // namespace candor
