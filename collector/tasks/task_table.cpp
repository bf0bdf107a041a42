#include "collector/tasks/task_table.h"

#include <algorithm>
#include <unordered_set>

#include "collector/host/procfs.h"
#include "collector/sources/markers/marker_reader.h"

namespace candor {

constexpr size_t kLongestKernelName = 15;

Task* TaskTable::find(uint32_t tid) {
  const auto found = tasks_.find(tid);
  return found == tasks_.end() ? nullptr : &found->second;
}

Task& TaskTable::add(TaskId id, std::shared_ptr<Process> process, std::string name) {
  remove(id.tid);
  processes_[id.pid] = process;
  return tasks_[id.tid] = {id, std::move(process), std::move(name)};
}

void TaskTable::remove(uint32_t tid) {
  const Task* task = find(tid);
  if (!task) return;
  const uint32_t pid = task->id.pid;
  tasks_.erase(tid);
  if (processes_[pid].expired()) processes_.erase(pid);
}

Task& TaskTable::get(TaskId id, Nanos time) {
  if (Task* task = find(id.tid); task && task->id.pid == id.pid) return *task;
  if (const auto known = processes_.find(id.pid); known != processes_.end())
    return add(id, known->second.lock(), thread_name(id.tid));
  const ProcessStatus status = process_status(id.pid).value_or(ProcessStatus());
  const Nanos start = std::min(time, now() - status.age);
  Task& task = add(id, std::make_shared<Process>(Process{id.pid, start, status.name}), thread_name(id.tid));
  resynchronize(task, 0);
  return task;
}

void TaskTable::map(const MappingEvent& mapping) {
  Process& process = *get({mapping.pid, mapping.tid}, mapping.time).process;
  // The kernel cuts a program's name short, but its first mapping has all of it.
  if (!std::exchange(process.name_is_final, true) && base_name(mapping.path).starts_with(process.name))
    process.name = base_name(mapping.path);
  process.space.map(mapping, files_, process.start);
  check_for_sign(mapping.pid, mapping.path, mapping.size);
}

Task& TaskTable::fork(Nanos time, TaskId parent, TaskId child) {
  const Task& creator = get(parent, time);
  std::shared_ptr<Process> process = creator.process;
  if (child.pid != parent.pid) {
    process = std::make_shared<Process>(*process);
    process->pid = child.pid;
    process->start = time;
    process->space.forget_anonymous_module();
  }
  return add(child, std::move(process), creator.name);
}

void TaskTable::rename(Nanos time, TaskId id, std::string_view name) {
  Task& task = get(id, time);
  task.name = name;
  task.interned.batch = 0;
}

Task& TaskTable::exec(Nanos time, TaskId id, std::string_view name) {
  auto process = std::make_shared<Process>(Process{id.pid, time, std::string(name)});
  process->in_exec = true;
  process->name_is_final = name.size() < kLongestKernelName;
  return add(id, std::move(process), std::string(name));
}

void TaskTable::resynchronize(const Task& task, Nanos valid_from) {
  const std::vector<MapsLine> maps = read_maps(task.id.tid);
  task.process->mappings_read = now();
  std::vector<MappingEvent> current;
  for (const MapsLine& line : maps)
    if (line.executable)
      current.push_back({now(), task.id.pid, task.id.tid, line.start, line.end - line.start, line.offset,
                         line.device, line.inode, line.path});
  for (const MappingEvent& mapping : current) check_for_sign(mapping.pid, mapping.path, mapping.size);
  // What a process that has ended had mapped can no longer be checked; the loss itself is on record.
  if (!current.empty()) task.process->space.resynchronize(current, files_, task.process->start, valid_from);
}

void TaskTable::resynchronize() {
  std::unordered_set<const Process*> done;
  for (const auto& [tid, task] : tasks_)
    if (done.insert(task.process.get()).second) resynchronize(task, now());
}

void TaskTable::check_for_sign(uint32_t pid, std::string_view path, uint64_t size) {
  if (pid_with_lost_markers_ == 0 && is_sign_of_lost_markers(path, size)) pid_with_lost_markers_ = pid;
}

void TaskTable::seek_lost_markers(Nanos time) {
  if (pid_with_lost_markers_ != 0) return;
  for (const auto& [tid, task] : tasks_) {
    Process& process = *task.process;
    const Nanos interval = std::clamp((time - process.start) / 4, 20 * kMillisecond, kSecond);
    if (time - process.sign_sought < interval) continue;
    process.sign_sought = time;
    for (const MapsLine& line : read_maps(tid))
      if (line.executable) check_for_sign(process.pid, line.path, line.end - line.start);
  }
}

}  // namespace candor
