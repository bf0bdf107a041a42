// Gives the modules, functions, stacks and marker names of a job's parts one numbering, so that what all
// ranks share is there once.
#pragma once

#include <unordered_map>

#include "schemas/format/trace.h"
#include "viewer-core/store/blocks.h"

namespace candor {

using NewIds = std::vector<uint32_t>;  // By id in a part

inline uint32_t renumbered(const NewIds& new_ids, int64_t id) {
  return new_ids[checked_id(id, new_ids.size())];
}

struct NewCodeIds {
  NewIds stacks;
  NewIds marker_names;
};

class CodeMerger {
 public:
  explicit CodeMerger(const Database& database);

  /// The first part keeps its ids. Throws DamagedIndex.
  NewCodeIds add(const Database& part);
  void finish();

 private:
  struct Function {
    std::string name;
    uint32_t module = 0;
    uint32_t file = 0;
    bool named = false;
    std::string role;
    std::string runtime;
    bool on_workers = false;
    bool shared = false;
    int64_t lambda_line = 0;
  };

  NewIds add_modules(const Database& part);
  NewIds add_files(const Database& part);
  NewIds add_functions(const Database& part, const NewIds& modules, const NewIds& files);
  NewIds add_locations(const Database& part, const NewIds& modules, const NewIds& files,
                       const NewIds& functions);
  NewIds add_stacks(const Database& part, const NewIds& locations);
  NewIds add_marker_names(const Database& part);

  const Database& database_;
  std::unordered_map<std::string, uint32_t> modules_;
  uint32_t python_module_ = 0;
  std::unordered_map<std::string, uint32_t> files_;
  std::unordered_map<std::string, uint32_t> function_ids_;
  std::vector<Function> functions_{1};
  Interner<Location> locations_;  // Here `python_function` is the innermost function, in any language.
  Interner<StackNode> stacks_;
  Interner<MarkerName> marker_names_;

  RowInsert insert_module_;
  RowInsert insert_file_;
  BulkInsert insert_location_;
  TwinTable insert_frame_;
  TwinTable insert_stack_;
};

}  // namespace candor
