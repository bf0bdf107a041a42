#include <fmt/format.h>

#include <utility>

#include "viewer-core/html/page.h"

namespace candor {

void DiffTree::add(const Selection& selection, bool is_baseline) {
  const Selection wall = for_comparison(selection, "wall");
  std::vector<uint32_t> names(wall.profile().functions.size());
  std::vector<const FrameInfo*> frames;
  baselines_ += is_baseline;
  for (const Entry& entry : wall.totals()) {
    wall.stack_of(entry, frames);
    uint32_t node = 0;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      uint32_t& name = names[(*frame)->function];
      if (name == 0) name = tree_.name({lasting_name(wall.profile(), (*frame)->function)});
      node = tree_.add(node, name);
    }
    times_.resize(tree_.size());
    for (size_t i = is_baseline ? 3 : 0;
         const Nanos time : {entry.amounts.cpu, entry.amounts.wall, entry.amounts.wait}) {
      times_[node][i++] += time;
      tree_.weigh(node, to_seconds(time));
    }
  }
}

std::string DiffTree::json(size_t limit) {
  const std::vector<uint32_t> numbers = tree_.cut(limit);
  const auto old_times = std::exchange(times_, decltype(times_)(tree_.size()));
  std::vector<std::string> columns;
  std::vector<Nanos> values(times_.size());
  for (size_t i = 0; const char* metric : {"cpu", "wall", "wait", "cpu", "wall", "wait"}) {
    for (size_t id = 0; id < old_times.size(); ++id) times_[numbers[id]][i] += old_times[id][i];
    for (size_t id = 0; id < values.size(); ++id) values[id] = times_[id][i] / (i < 3 ? 1 : baselines_);
    columns.push_back(fmt::format(R"("{}":[{}])", metric, fmt::join(values, ",")));
    ++i;
  }
  return fmt::format(R"({{"tree":{{{}}},"now":{{{}}},"before":{{{}}}}})", tree_.json(),
                     fmt::join(std::span(columns).first(3), ","), fmt::join(std::span(columns).last(3), ","));
}

}  // namespace candor
