// Lets processes on any nodes share tasks, with nothing between them but a folder.
//
//   part-7            The task is done. It was written under another name, and renamed.
//   part-7.claim-0    A process has taken it. That locks the file, and touches it every few seconds.
//   part-7.claim-1    The first one died, and another has taken over.
//
// A claim only saves work. If a slow process is taken for dead, both write the same output.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "schemas/base/clock.h"
#include "schemas/base/file.h"

namespace candor {

struct Sharing {
  double position = 0;  // From 0 to 1: where among the tasks to begin, so that processes seldom collide
  std::function<void(const std::string&)> say;  // May be empty

  // For a process on another host, whose lock may not be visible here
  Nanos heartbeat = 2 * kSecond;
  Nanos dead_after = 30 * kSecond;
};

class SharedWork {
 public:
  /// Writes the output of a task to `path`.
  using Work = std::function<void(size_t task, const std::string& path)>;

  /// Makes the folder if need be. Throws CannotWriteIndex.
  SharedWork(std::string folder, Sharing sharing);

  /// Does the tasks that nobody else does, and waits for the rest. Throws if the folder
  /// is removed meanwhile.
  void finish(const std::vector<std::string>& tasks, const Work& work,
              const std::function<void(double)>& progress = {});
  std::string output_of(const std::string& task) const { return folder_ + "/" + task; }

  /// Whether some process has called `remove`.
  bool is_gone() const;
  void remove() const;

 private:
  /// When a claim was last seen to change
  struct Sighting {
    uint64_t version = 0;
    Nanos time = 0;
  };

  std::set<std::string> list() const;
  bool try_task(const std::string& task, const std::set<std::string>& files, bool may_take_over,
                const std::function<void(const std::string& path)>& write);
  bool is_dead(const std::string& claim);

  std::string folder_;
  Fd handle_;
  Sharing sharing_;
  std::map<std::string, Sighting> sightings_;
};

}  // namespace candor
