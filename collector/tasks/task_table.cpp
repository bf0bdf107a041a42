#include "collector/tasks/task_table.h"

#include <algorithm>
#include <unordered_set>

#include "schemas/base/text.h"

namespace candor {

constexpr size_t kLongestKernelName = 15;
constexpr size_t kMaxCommandBytes = 512;

std::vector<MappingEvent> executable_mappings(const std::vector<MapsLine>& lines, TaskId task, Nanos time) {
  std::vector<MappingEvent> mappings;
  for (const MapsLine& line : lines) {
    if (!line.executable) continue;
    mappings.push_back({.time = time,
                        .pid = task.pid,
                        .tid = task.tid,
                        .start = line.start,
                        .size = line.end - line.start,
                        .offset = line.offset,
                        .device = line.device,
                        .inode = line.inode,
                        .path = line.path});
  }
  return mappings;
}

Process* TaskTable::find_process(uint32_t pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : found->second.get();
}

Task* TaskTable::find(uint32_t tid) {
  const auto found = tasks_.find(tid);
  return found == tasks_.end() ? nullptr : &found->second;
}

std::shared_ptr<Process> TaskTable::make_process(uint32_t pid, Nanos start, std::string name) {
  return std::make_shared<Process>(Process{pid, start, std::move(name), AddressSpace(files_, pid, start)});
}

uint32_t TaskTable::take_slot() {
  if (free_slots_.empty()) return slot_count_++;
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

Task& TaskTable::add(TaskId id, std::shared_ptr<Process> process, std::string name, Nanos time) {
  remove(id.tid, time);  // The id's last owner may have ended unreported.
  ++process->threads;
  processes_[id.pid] = process;
  return tasks_[id.tid] = {id, std::move(process), std::move(name), take_slot()};
}

Task TaskTable::make_stand_in(TaskId id) {
  const std::string name = "[ended]";
  return {id, make_process(id.pid, 0, name), name, take_slot()};
}

void TaskTable::end(Task& task, Nanos time) {
  observers_.on_end(task, time);
  free_slots_.push_back(task.slot);
}

void TaskTable::remove(uint32_t tid, Nanos time) {
  Task* task = find(tid);
  if (!task) return;
  end(*task, time);
  const bool was_last_thread = --task->process->threads == 0;
  // A later process may have taken the pid already.
  const auto listed = processes_.find(task->id.pid);
  if (was_last_thread && listed != processes_.end() && listed->second == task->process)
    processes_.erase(listed);
  tasks_.erase(tid);
}

void TaskTable::remove_all(Nanos time) {
  while (!tasks_.empty()) remove(tasks_.begin()->first, time);
}

Task& TaskTable::get(TaskId id, Nanos time) {
  if (Task* task = find(id.tid); task && task->id.pid == id.pid) return *task;
  if (const auto known = processes_.find(id.pid); known != processes_.end())
    return add(id, known->second, host_.thread_name(id.tid), time);

  const ProcessStatus status = host_.status(id.pid).value_or(ProcessStatus());
  const Nanos start = std::min(time, host_.now() - status.age);
  Task& task = add(id, make_process(id.pid, start, status.name), host_.thread_name(id.tid), time);
  resynchronize(task, 0);
  return task;
}

void TaskTable::map(const MappingEvent& mapping) {
  Process& process = *get({mapping.pid, mapping.tid}, mapping.time).process;
  // The kernel cuts a program's name short, but its first mapping has all of it.
  if (!process.name_is_final) {
    const std::string file_name = base_name(mapping.path);
    if (file_name.starts_with(process.name)) process.name = file_name;
    process.name_is_final = true;
  }
  if (std::exchange(process.awaits_first_mapping, false) && mapping.path.starts_with('/'))
    process.program = without_deleted_suffix(mapping.path);
  process.space.map(mapping);
  observers_.on_mapping(mapping);
}

Task& TaskTable::fork(Nanos time, TaskId parent, TaskId child) {
  const Task& creator = get(parent, time);
  std::shared_ptr<Process> process = creator.process;
  const bool is_new_process = child.pid != parent.pid;
  if (is_new_process) {
    Process& original = *creator.process;
    process = std::make_shared<Process>(Process{.pid = child.pid,
                                                .start = time,
                                                .name = original.name,
                                                .space = original.space.fork(child.pid, time),
                                                .in_exec = original.in_exec,
                                                .name_is_final = original.name_is_final,
                                                .mappings_read = original.mappings_read,
                                                .rank = original.rank,
                                                .rank_is_known = original.rank_is_known,
                                                .program = original.program,
                                                .command = original.command,
                                                .command_was_read = original.command_was_read});
  }
  Task& task = add(child, std::move(process), creator.name, time);
  if (!is_new_process) task.creator = parent.tid;
  return task;
}

Task& TaskTable::exec(Nanos time, TaskId id, std::string_view name) {
  std::shared_ptr<Process> process = make_process(id.pid, time, std::string(name));
  process->in_exec = true;
  process->awaits_first_mapping = true;
  process->name_is_final = name.size() < kLongestKernelName;

  // A thread that execs takes over the leader's id, and its own is never reported as ended.
  if (const auto listed = processes_.find(id.pid); listed != processes_.end()) {
    const std::shared_ptr<Process> old = listed->second;
    process->rank = old->rank;
    remove(id.pid, time);
    std::vector<uint32_t> other_threads;
    for (auto at = tasks_.begin(); other_threads.size() < old->threads && at != tasks_.end(); ++at)
      if (at->second.process == old) other_threads.push_back(at->first);
    for (const uint32_t tid : other_threads) remove(tid, time);
  }
  return add(id, std::move(process), std::string(name), time);
}

bool TaskTable::read_command(const Task& task) {
  Process& process = *task.process;
  if (process.command_was_read || process.in_exec) return false;
  process.command_was_read = true;
  const std::string command = host_.command_line(task.id.tid);
  const std::string path = host_.program_path(task.id.tid);
  const std::string_view program = without_deleted_suffix(path);
  if (process.program.empty()) process.program = program;
  // Otherwise it has gone on to another program by now.
  if (program == process.program) process.command = shortened_command(command, kMaxCommandBytes);
  return true;
}

void TaskTable::resynchronize(const Task& task, Nanos valid_from) {
  const std::vector<MapsLine> lines = host_.mappings(task.id.tid);
  const Nanos time = host_.now();
  task.process->mappings_read = time;
  const std::vector<MappingEvent> current = executable_mappings(lines, task.id, time);
  for (const MappingEvent& mapping : current) observers_.on_mapping(mapping);
  // What a process that has ended had mapped can no longer be checked; the loss itself is on record.
  if (!current.empty()) task.process->space.resynchronize(current, valid_from);
}

void TaskTable::resynchronize() {
  std::unordered_set<const Process*> done;
  for (const auto& [tid, task] : tasks_) {
    const bool is_first_thread = done.insert(task.process.get()).second;
    if (is_first_thread) resynchronize(task, host_.now());
  }
}

}  // namespace candor
