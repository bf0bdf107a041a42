// Finds the machine code that ran: in what `analyze pack` has stored, or in a binary that is verified.
#pragma once

#include <map>
#include <memory>
#include <variant>

#include "schemas/format/packed_code.h"
#include "viewer-core/symbols/open_module.h"

namespace candor {

struct MissingCode {
  std::string reason;
  bool has_changed = false;  // Another file is where the binary was.
};

class CodeReader {
 public:
  CodeReader(SearchPaths search, PackedCode packed);

  /// Of the symbol that holds `address`.
  std::variant<FunctionCode, MissingCode> code_at(const Module& module, uint64_t address);
  /// The packed text if there is one, and else the file's. `recorded` is when the recording began.
  std::optional<SourceText> source(const std::string& path, Nanos recorded) const;
  bool has_packed_source(const std::string& path) const { return packed_.sources.contains(path); }

 private:
  std::variant<FunctionCode, MissingCode> read_binary(const Module& module, uint64_t address);

  SearchPaths search_;
  PackedCode packed_;
  std::map<uint64_t, std::unique_ptr<OpenModule>> open_;  // By key
};

}  // namespace candor
