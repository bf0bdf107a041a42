// The live threads and processes of the target, through fork, exec, exit and reused ids.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/tasks/task.h"

namespace candor {

/// The executable ones of `lines`, which they point into.
std::vector<MappingEvent> executable_mappings(const std::vector<MapsLine>& lines, TaskId task, Nanos time);

class TaskTable {
 public:
  struct Observers {
    /// Called just before any task leaves the table, for whatever reason.
    std::function<void(Task&, Nanos time)> on_end;
    /// Called for each executable mapping, whether it was reported or read from the host.
    std::function<void(const MappingEvent&)> on_mapping;
  };

  TaskTable(CodeFiles& files, Observers observers)
      : host_(files.host()), files_(files), observers_(std::move(observers)) {}

  /// If the task is unknown, because records were lost or it is the first, the host describes it.
  Task& get(TaskId id, Nanos time);
  Task* find(uint32_t tid);
  Process* find_process(uint32_t pid);

  /// A task outside the table, for a thread of which something is heard only after it has ended.
  Task make_stand_in(TaskId id);
  void remove_stand_in(Task& task, Nanos time) { end(task, time); }

  void map(const MappingEvent& mapping);
  Task& fork(Nanos time, TaskId parent, TaskId child);
  /// Ends all threads of the old program.
  Task& exec(Nanos time, TaskId id, std::string_view name);
  void remove(uint32_t tid, Nanos time);
  void remove_all(Nanos time);

  /// Asks the host, once for each process. Returns whether this was that time.
  bool read_command(const Task& task);

  /// Reads every process's mappings again.
  void resynchronize();
  /// The same for one. What has changed names nothing that was sampled before `valid_from`.
  void resynchronize(const Task& task, Nanos valid_from);

  std::unordered_map<uint32_t, Task>& tasks() { return tasks_; }

 private:
  std::shared_ptr<Process> make_process(uint32_t pid, Nanos start, std::string name);
  Task& add(TaskId id, std::shared_ptr<Process> process, std::string name, Nanos time);
  uint32_t take_slot();
  void end(Task& task, Nanos time);

  const Host& host_;
  CodeFiles& files_;
  Observers observers_;
  std::unordered_map<uint32_t, Task> tasks_;                          // By thread id
  std::unordered_map<uint32_t, std::shared_ptr<Process>> processes_;  // By pid; each has a thread.
  std::vector<uint32_t> free_slots_;
  uint32_t slot_count_ = 0;
};

}  // namespace candor
