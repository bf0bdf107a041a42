#include "collector/record/batch_builder.h"

#include "collector/host/procfs.h"
#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr size_t kMaxSamples = size_t{1} << 15;
constexpr size_t kMaxNodes = size_t{1} << 17;
constexpr size_t kMaxNamedRows = size_t{1} << 12;

uint32_t pid_in_own_namespace(uint32_t pid) {
  const std::string pids = status_field(pid, "NSpid");
  return to_number<uint32_t>(std::string_view(pids).substr(pids.rfind('\t') + 1)).value_or(pid);
}

/// Who owns the files that the process creates. Nothing if it has ended.
std::optional<uint32_t> user_of(uint32_t pid) {
  const std::string users = status_field(pid, "Uid");  // Real, effective, saved, file system
  return to_number<uint32_t>(std::string_view(users).substr(users.rfind('\t') + 1));
}

}  // namespace

uint32_t BatchBuilder::module_id(CodeFile& code, const Process& process) {
  if (code.interned.batch != number_) {
    code.interned = {number_, tables_.modules.intern(code.module())};
    if (code.interned.id == sources_.size()) {
      NameSource& source = sources_.emplace_back(NameSource{code.file(), code.version(), process.pid});
      source.started_realtime = origin_realtime_ + process.start - origin_;
      if (code.module().kind == ModuleKind::anonymous) {
        source.inner_pid = pid_in_own_namespace(process.pid);
        source.user = user_of(process.pid);
      }
    }
  }
  return code.interned.id;
}

uint32_t BatchBuilder::node_id(uint32_t parent, CodeFile& code, uint64_t address, const Process& process) {
  return tables_.nodes.intern({parent, tables_.locations.intern({module_id(code, process), address})});
}

/// Fills in the sample's time and thread.
void BatchBuilder::place(Task& task, Sample& sample) {
  const Process& process = *task.process;
  Task::Interned& last = task.interned;
  if (last.batch != number_) {
    last.batch = number_;
    last.thread = tables_.threads.intern(
        {task.id.pid, task.id.tid, relative(process.start), task.name, process.name, process.rank});
    last.stack.clear();
  }
  sample.time = relative(sample.time);
  sample.thread = last.thread;
}

uint32_t BatchBuilder::name_node(uint32_t parent, const std::string& name) {
  marker_name_.path = name;
  const uint32_t module = tables_.modules.intern(marker_name_);
  sources_.resize(tables_.modules.size());
  return tables_.nodes.intern({parent, tables_.locations.intern({module, 0})});
}

uint32_t BatchBuilder::region_node(Task& task) {
  uint32_t node = 0;
  for (Task::OpenRegions::Region& region : task.regions.open) {
    if (std::exchange(region.batch, number_) != number_) region.node = name_node(node, region.name);
    node = region.node;
  }
  return node;
}

void BatchBuilder::add_marker(Task& task, Sample marker, const std::string& name) {
  place(task, marker);
  marker.stack = marker.kind == SampleKind::region ? region_node(task) : name_node(0, name);
  events_.add(marker, {});
}

void BatchBuilder::add(Task& task, Sample sample, const StackParts& stack,
                       std::span<const uint64_t> counters) {
  const Process& process = *task.process;
  Task::Interned& last = task.interned;
  place(task, sample);
  sample.region = region_node(task);

  // The outer part of a thread's stack is mostly that of its last sample, and needs no lookups.
  uint32_t node = 0;
  size_t depth = 0;
  for (const std::span<const Frame> part : {stack.outer, stack.inner})
    for (auto frame = part.rbegin(); frame != part.rend(); ++frame, ++depth) {
      const CodeAddress place = frame->place;
      if (depth >= last.stack.size() || last.stack[depth].place != place) {
        last.stack.resize(depth);
        last.stack.push_back(
            {place, node_id(node, place.code ? *place.code : unmapped_, place.address, process)});
      }
      node = last.stack[depth].id;
    }
  for (size_t i = stack.kernel.size(); i-- > 0;)
    node = node_id(node, kernel_, stack.kernel[i] - (i > 0), process);

  sample.stack = node;
  events_.add(sample, counters);
  if (sample.kind == SampleKind::wait) return;
  ++samples_;
  cpu_time_ += sample.weight;
  partial_stacks_ += kind_of(sample.end) == StackKind::partial;
}

bool BatchBuilder::full() const {
  return events_.samples.size() >= kMaxSamples || tables_.nodes.size() >= kMaxNodes ||
         tables_.threads.size() >= kMaxNamedRows || tables_.modules.size() >= kMaxNamedRows;
}

Batch BatchBuilder::take() {
  Batch batch{tables_.with(events_), std::move(sources_)};
  ++number_;
  tables_.clear();
  events_.clear();
  sources_.assign(1, {});
  return batch;
}

}  // namespace candor
