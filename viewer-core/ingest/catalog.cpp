#include "viewer-core/ingest/catalog.h"

#include <fmt/format.h>

#include "schemas/base/text.h"
#include "viewer-core/store/schema.h"

namespace candor {
namespace {

constexpr std::string_view kModuleKindNames[] = {"label",     "elf",      "kernel",
                                                 "anonymous", "unmapped", "unreadable"};
constexpr size_t kLocationsAtOnce = size_t{1} << 15;

}  // namespace

Catalog::Catalog(const Database& database, Symbolizer& symbolizer)
    : database_(database),
      symbolizer_(symbolizer),
      insert_file_(database, "files"),
      insert_function_(database, "functions"),
      insert_location_(database, "locations", {"id", "module", "address"}),
      insert_frame_(database, "frames", {"location", "depth", "function", "file", "line", "inlined"}),
      insert_stack_(database, "stacks", {"id", "parent", "location"}) {}

void Catalog::begin_recording(uint32_t recording, std::optional<uint32_t> rank) {
  recording_ = recording;
  rank_ = rank;
  tables_.threads.clear();
  thread_ids_.assign(1, 0);
  process_by_start_.clear();
  thread_by_tid_.clear();
}

uint32_t Catalog::thread_id(const Thread& thread) {
  const auto [process_entry, new_process] =
      process_by_start_.try_emplace({thread.pid, thread.process_start}, processes_.size() + 1);
  const uint32_t process_id = process_entry->second;
  if (new_process) processes_.push_back({recording_, thread.pid, "", rank_});
  ProcessRow& process = processes_[process_id - 1];
  // A process that is sampled during its exec has no environment yet, and so no rank.
  if (thread.rank >= 0) process.rank = thread.rank;
  process.name = thread.process_name;

  const auto [thread_entry, new_thread] =
      thread_by_tid_.try_emplace({process_id, thread.tid}, threads_.size() + 1);
  const uint32_t id = thread_entry->second;
  if (new_thread) threads_.push_back({process_id, thread.tid});
  threads_[id - 1].name = thread.name;
  return id;
}

void Catalog::adopt(Trace& trace) {
  tables_.adopt(trace, trace.events);
  while (thread_ids_.size() < tables_.threads.size())
    thread_ids_.push_back(thread_id(tables_.threads[thread_ids_.size()]));
  write_new_rows();
  for (Sample& sample : trace.events.samples) {
    sample.thread = thread_ids_[sample.thread];
    if (is_marker(sample.kind)) {
      if (sample.marker_name == 0) sample.marker_name = tables_.marker_names.intern({0, kDamagedMarkerName});
    } else if (sample.stack == 0) {
      sample.stack = label(sample.end == StackEnd::brief_wait ? "[brief waits]" : "[no stack]");
    }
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
  if (is_new) insert_file_.add({{"id", entry->second}, {"path", path}});
  return entry->second;
}

const Catalog::FunctionInfo& Catalog::function(uint32_t module, const SourceFrame& frame) {
  const uint32_t file = file_id(frame.declared_in);
  const auto [entry, is_new] = functions_.try_emplace(fmt::format("{} {} {}", module, file, frame.function));
  if (is_new) {
    const Role role = role_of(module_name(tables_.modules[module]), frame.function);
    entry->second = {static_cast<uint32_t>(functions_.size()), role};
    insert_function_.add({{"id", entry->second.id},
                          {"name", frame.function},
                          {"module", module},
                          {"file", file},
                          {"named", frame.named},
                          {"role", kRoleNames[static_cast<size_t>(role)]}});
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
    const auto portion = fresh.first(std::min(fresh.size(), kLocationsAtOnce));
    for (const auto& frames : symbolizer_.resolve(tables_.modules.values(), portion))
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

  // Rows without an id are numbered from 1, in the order of insertion.
  RowInsert modules(database_, "modules");
  for (const Module& module : std::span(tables_.modules.values()).subspan(1))
    modules.add({{"name", module_name(module)},
                 {"path", module.path},
                 {"build_id", to_hex(module.build_id)},
                 {"kind", kModuleKindNames[static_cast<size_t>(module.kind)]},
                 {"system", is_system(module)},
                 {"gone", symbolizer_.gone().contains(module.key())},
                 {"key", module.key()}});
  RowInsert processes(database_, "processes");
  for (const ProcessRow& row : processes_)
    processes.add({{"recording", row.recording}, {"pid", row.pid}, {"name", row.name}, {"rank", row.rank}});
  RowInsert threads(database_, "threads");
  for (const ThreadRow& row : threads_)
    threads.add({{"process", row.process}, {"tid", row.tid}, {"name", row.name}});
  RowInsert marker_names(database_, "marker_names");
  for (uint32_t id = 1; id < tables_.marker_names.size(); ++id) {
    const MarkerName& row = tables_.marker_names[id];
    marker_names.add(
        {{"id", stored_marker_name(id)}, {"parent", stored_marker_name(row.parent)}, {"name", row.name}});
  }
}

}  // namespace candor
