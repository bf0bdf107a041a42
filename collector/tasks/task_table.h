// The live threads and processes of the target, through fork, exec, exit and reused ids.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "collector/sources/source.h"
#include "collector/stacks/recovery.h"

namespace candor {

/// One program in one pid: an exec makes a new one.
struct Process {
  uint32_t pid = 0;
  Nanos start = 0;
  std::string name;
  AddressSpace space;
  bool in_exec = false;  // It has yet to be seen running its new program.
  bool name_is_final = true;
  Nanos mappings_read = 0;  // From /proc
  Nanos sign_sought = 0;    // By `seek_lost_markers`
  int32_t rank = -1;
  bool rank_is_known = false;
};

struct Task {
  TaskId id;
  std::shared_ptr<Process> process;
  std::string name;

  /// For BatchBuilder: this thread's id and last stack in batch number `batch`.
  struct Interned {
    struct Node {
      CodeAddress place;
      uint32_t id;
    };
    uint64_t batch = 0;
    uint32_t thread = 0;
    std::vector<Node> stack;  // Outermost first
  } interned;

  /// For Activity.
  struct Schedule {
    Switch state = Switch::blocked;
    Nanos since = 0;
    Nanos preempted = 0;
    Nanos unsampled = 0;
  } schedule;

  /// For Waits.
  struct Wait {
    Nanos since = 0;  // What came before is recorded; zero when not blocked
    Nanos began = 0;
    bool queued = false;
    Nanos seen_at = 0;  // When `frames` were read; zero if they were not
    std::vector<Frame> frames;
    std::vector<std::shared_ptr<CodeFile>> owners;
    StackEnd end = StackEnd::exact;
    Nanos unseen = 0;  // Brief waits that ended before their stack was read
  } wait;

  /// For Regions.
  struct OpenRegions {
    struct Region {
      std::string name;
      Nanos start = 0;
      bool recorded = false;  // It began while recording.
      uint64_t batch = 0;     // In which `node` is valid
      uint32_t node = 0;
    };
    std::vector<Region> open;
    size_t too_deep = 0;
  } regions;

  /// For StackTaker.
  struct Looks {
    std::unique_ptr<Recovery> recovery;
    uint64_t round = 0;
    Nanos last = 0;
  } looks;
};

class TaskTable {
 public:
  /// If the task is unknown, because records were lost or it is the first, /proc describes it.
  Task& get(TaskId id, Nanos time);
  Task* find(uint32_t tid);

  void map(const MappingEvent& mapping);
  Task& fork(Nanos time, TaskId parent, TaskId child);
  void rename(Nanos time, TaskId id, std::string_view name);
  /// The process's other threads must have been removed.
  Task& exec(Nanos time, TaskId id, std::string_view name);
  void remove(uint32_t tid);

  /// Reads every process's mappings again.
  void resynchronize();
  /// The same for one. What has changed names nothing that was sampled before `valid_from`.
  void resynchronize(const Task& task, Nanos valid_from);

  /// The first process whose mappings showed that it could not reach the markers' memory, or 0.
  uint32_t pid_with_lost_markers() const { return pid_with_lost_markers_; }
  /// Where mappings are not reported: looks for such a process, less often as each grows older.
  void seek_lost_markers(Nanos time);

  std::unordered_map<uint32_t, Task>& tasks() { return tasks_; }
  CodeFiles& files() { return files_; }

 private:
  Task& add(TaskId id, std::shared_ptr<Process> process, std::string name);
  void check_for_sign(uint32_t pid, std::string_view path, uint64_t size);

  CodeFiles files_;
  uint32_t pid_with_lost_markers_ = 0;
  std::unordered_map<uint32_t, Task> tasks_;
  std::unordered_map<uint32_t, std::weak_ptr<Process>> processes_;
};

}  // namespace candor
