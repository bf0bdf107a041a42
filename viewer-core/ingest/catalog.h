// Gives the threads, stacks, code names and marker names of all chunks one numbering, and writes their
// tables.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "viewer-core/store/blocks.h"
#include "viewer-core/symbols/roles.h"
#include "viewer-core/symbols/symbolizer.h"

namespace candor {

class Catalog {
 public:
  Catalog(const Database& database, Symbolizer& symbolizer);

  /// Threads that follow are this recording's, even where their ids equal another's.
  void begin_recording(uint32_t recording, std::optional<uint32_t> rank);
  /// Renumbers the samples of `trace`, and symbolizes the addresses that are new.
  void adopt(Trace& trace);
  /// A stack of one frame that stands for time without code, such as `[idle]`.
  uint32_t label(const std::string& name);
  /// Writes what could change until the end: a thread has the name that it had last.
  void finish();

  /// Never `inherited`.
  Role role(uint32_t stack) const { return stacks_[stack].role; }
  /// The module of the stack's innermost function, if that has no name; or zero.
  uint32_t nameless_module(uint32_t stack) const { return stacks_[stack].nameless_module; }
  std::string name_of_module(uint32_t id) const { return module_name(tables_.modules[id]); }

 private:
  struct FunctionInfo {
    uint32_t id;
    Role role;
  };
  struct CodeInfo {
    uint32_t nameless_module = 0;
    Role role = Role::work;
  };
  struct ThreadRow {
    uint32_t process;
    uint32_t tid;
    std::string name;
  };
  struct ProcessRow {
    uint32_t recording;
    uint32_t pid;
    std::string name;
    std::optional<uint32_t> rank;
  };

  void write_new_rows();
  void write_location(uint32_t id, const std::vector<SourceFrame>& frames);
  uint32_t file_id(const std::string& path);
  const FunctionInfo& function(uint32_t module, const SourceFrame& frame);
  uint32_t thread_id(const Thread& thread);

  const Database& database_;
  Symbolizer& symbolizer_;
  Tables tables_;
  std::vector<CodeInfo> locations_{1};
  std::vector<CodeInfo> stacks_{1};
  std::unordered_map<std::string, uint32_t> files_;
  std::unordered_map<std::string, FunctionInfo> functions_;

  uint32_t recording_ = 0;
  std::optional<uint32_t> rank_;
  std::vector<uint32_t> thread_ids_;  // By id in `tables_`, where each name of a thread has its own
  std::map<std::pair<uint32_t, Nanos>, uint32_t> process_by_start_;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> thread_by_tid_;
  std::vector<ProcessRow> processes_;
  std::vector<ThreadRow> threads_;

  RowInsert insert_file_;
  RowInsert insert_function_;
  BulkInsert insert_location_;
  TwinTable insert_frame_;
  TwinTable insert_stack_;
};

}  // namespace candor
