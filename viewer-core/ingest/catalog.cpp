#include "viewer-core/ingest/catalog.h"

#include <fmt/format.h>

#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr std::string_view kModuleKindNames[] = {"label",    "elf",        "kernel", "anonymous",
                                                 "unmapped", "unreadable", "marker"};
constexpr size_t kLocationsAtOnce = size_t{1} << 15;

}  // namespace

Catalog::Catalog(const Database& database, Symbolizer& symbolizer)
    : database_(database),
      symbolizer_(symbolizer),
      insert_file_(database.prepare("INSERT INTO files VALUES (?,?)")),
      insert_function_(database.prepare("INSERT INTO functions VALUES (?,?,?,?,?,?)")),
      insert_location_(database, "locations", 3),
      insert_frame_(database, "frames", 6),
      insert_stack_(database, "stacks", 3) {}

void Catalog::begin_recording(uint32_t recording, std::optional<uint32_t> rank) {
  recording_ = recording;
  rank_ = rank;
  tables_.threads.clear();
  thread_ids_.assign(1, 0);
  process_by_start_.clear();
  thread_by_tid_.clear();
}

uint32_t Catalog::thread_id(const Thread& thread) {
  const auto [process, new_process] =
      process_by_start_.try_emplace({thread.pid, thread.process_start}, processes_.size() + 1);
  if (new_process) processes_.push_back({recording_, thread.pid, "", rank_});
  // A process that is sampled during its exec has no environment yet, and so no rank.
  if (thread.rank >= 0) processes_[process->second - 1].rank = thread.rank;
  processes_[process->second - 1].name = thread.process_name;
  const auto [entry, new_thread] =
      thread_by_tid_.try_emplace({process->second, thread.tid}, threads_.size() + 1);
  if (new_thread) threads_.push_back({process->second, thread.tid});
  threads_[entry->second - 1].name = thread.name;
  return entry->second;
}

void Catalog::adopt(Trace& trace) {
  tables_.adopt(trace, trace.events);
  while (thread_ids_.size() < tables_.threads.size())
    thread_ids_.push_back(thread_id(tables_.threads[thread_ids_.size()]));
  write_new_rows();
  for (Sample& sample : trace.events.samples) {
    sample.thread = thread_ids_[sample.thread];
    if (sample.stack == 0)
      sample.stack = label(sample.end == StackEnd::brief_wait ? "[brief waits]" : "[no stack]");
  }
}

uint32_t Catalog::label(const std::string& name) {
  const uint32_t module = tables_.modules.intern({ModuleKind::lost, name});
  const uint32_t stack = tables_.nodes.intern({0, tables_.locations.intern({module, 0})});
  write_new_rows();
  return stack;
}

uint32_t Catalog::file_id(const std::string& path) {
  if (path.empty()) return 0;
  const auto [entry, is_new] = files_.try_emplace(path, files_.size() + 1);
  if (is_new) insert_file_.run(entry->second, path);
  return entry->second;
}

const Catalog::FunctionInfo& Catalog::function(uint32_t module, const SourceFrame& frame) {
  const uint32_t file = file_id(frame.declared_in);
  const auto [entry, is_new] = functions_.try_emplace(fmt::format("{} {} {}", module, file, frame.function));
  if (is_new) {
    const Role role = role_of(module_name(tables_.modules[module]), frame.function);
    entry->second = {static_cast<uint32_t>(functions_.size()), role};
    insert_function_.run(entry->second.id, frame.function, module, file, frame.named,
                         kRoleNames[static_cast<size_t>(role)]);
  }
  return entry->second;
}

void Catalog::write_location(uint32_t id, const std::vector<SourceFrame>& frames) {
  const Location& location = tables_.locations[id];
  insert_location_.add({id, location.module, static_cast<int64_t>(location.address)});
  const bool nameless = !frames.front().named && tables_.modules[location.module].kind != ModuleKind::lost;
  CodeInfo info{nameless ? location.module : 0};
  for (int64_t depth = 0; const SourceFrame& frame : frames) {
    const FunctionInfo& called = function(location.module, frame);
    insert_frame_.add({id, depth++, called.id, file_id(frame.file), frame.line, frame.inlined});
    info.role = called.role;  // The function that the code was compiled into decides.
  }
  locations_.push_back(info);
}

void Catalog::write_new_rows() {
  while (locations_.size() < tables_.locations.size()) {
    const auto fresh = std::span(tables_.locations.values()).subspan(locations_.size());
    for (const auto& frames :
         symbolizer_.resolve(tables_.modules.values(), fresh.first(std::min(fresh.size(), kLocationsAtOnce))))
      write_location(locations_.size(), frames);
  }
  for (uint32_t id = stacks_.size(); id < tables_.nodes.size(); ++id) {
    const StackNode& node = tables_.nodes[id];
    insert_stack_.add({id, node.parent, node.location});
    CodeInfo info = locations_[node.location];
    if (info.role == Role::inherited) info.role = stacks_[node.parent].role;
    stacks_.push_back(info);
  }
}

void Catalog::finish() {
  insert_location_.flush();
  insert_frame_.flush();
  insert_stack_.flush();
  Statement insert_module = database_.prepare("INSERT INTO modules VALUES (NULL,?,?,?,?,?,?,?)");
  for (const Module& module : std::span(tables_.modules.values()).subspan(1))
    insert_module.run(module_name(module), module.path, to_hex(module.build_id),
                      kModuleKindNames[static_cast<size_t>(module.kind)], is_system(module),
                      symbolizer_.gone().contains(module.key()), module.key());
  Statement process = database_.prepare("INSERT INTO processes VALUES (NULL,?,?,?,?)");
  for (const ProcessRow& row : processes_) process.run(row.recording, row.pid, row.name, row.rank);
  Statement thread = database_.prepare("INSERT INTO threads VALUES (NULL,?,?,?)");
  for (const ThreadRow& row : threads_) thread.run(row.process, row.tid, row.name);
}

}  // namespace candor
