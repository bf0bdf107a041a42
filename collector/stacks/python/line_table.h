// Which line each instruction of a code object belongs to.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace candor::python {

class LineTable {
 public:
  LineTable() = default;
  /// `encoded` is `co_lnotab` in 3.9, and `co_linetable` after it. Any bytes are safe.
  LineTable(int minor_version, std::string_view encoded, uint32_t first_line);

  /// `offset` counts bytes. Zero where the instruction has no line.
  uint32_t line_at(uint32_t offset) const;
  size_t memory() const { return runs_.size() * sizeof(Run); }

 private:
  /// It lasts until the next one starts.
  struct Run {
    uint32_t start;
    uint32_t line;
  };

  void read_3_9(std::string_view pairs, uint32_t line);
  void read_3_10(std::string_view pairs, uint32_t line);
  void read_locations(std::string_view entries, uint32_t line);
  void start_run(uint32_t offset, uint32_t line);

  std::vector<Run> runs_;
};

}  // namespace candor::python
