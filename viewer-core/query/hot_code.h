// The machine code of sampled functions, and the time at each place in it.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "viewer-core/query/selection.h"
#include "viewer-core/symbols/code_reader.h"
#include "viewer-core/symbols/instruction.h"

namespace candor {

/// The code of one symbol. A function with a cold part has two.
struct Piece {
  uint32_t function = 0;
  FunctionCode code;
  std::vector<Instruction> instructions;
  std::map<uint32_t, size_t> sampled;  // For each location of the profile in it, the instruction
};

/// In the selection's metric.
struct CodeTime {
  double self = 0;
  double total = 0;
  double executing = 0;  // `self` without what is folded into it
};

class HotCode {
 public:
  struct Gap {
    MissingCode missing;
    bool is_in_file = false;
    bool is_in_system = false;
    double self = 0;
  };

  HotCode(const Selection& selection, CodeReader& reader);

  /// Reads the functions that are, or have inlined, one that is `wanted`.
  void read(const std::vector<bool>& wanted);
  /// Reads those that have a thousandth of the time, with what they call.
  void read_hot();
  /// The source files of the Python functions that are as hot. They have no machine code.
  std::set<std::string> hot_python_files() const;

  /// The hottest first.
  const std::vector<Piece>& pieces() const { return pieces_; }
  /// What could not be read, by the reason.
  const std::map<std::string, Gap>& gaps() const { return gaps_; }
  /// The function with the most time in its own instructions; zero if none has any. `with_code` passes over
  /// those that are in no file.
  uint32_t hottest_function(bool with_code) const;
  double whole() const { return whole_; }

  /// Sums by rows, which count from 1. A sample counts once in the total of each row that one of its frames
  /// is in, and of each of those rows' `parents`.
  std::vector<CodeTime> times(const std::vector<uint32_t>& row_by_location,
                              const std::vector<uint32_t>& parents) const;
  size_t location_count() const { return addresses_.size(); }

  /// The frames at an address of a piece that the selection shows, innermost first. Never none.
  std::vector<SourceFrame> shown_frames(const Piece& piece, uint64_t address) const;

 private:
  uint32_t function_at(uint32_t location) const { return profile_.frames_at(location).back().function; }
  void read_if(const std::function<bool(uint32_t location)>& is_wanted);

  const Selection& selection_;
  const Profile& profile_;
  CodeReader& reader_;
  std::vector<Entry> entries_;
  double whole_ = 0;
  std::vector<uint64_t> addresses_;  // By location, like the next
  std::vector<CodeTime> by_location_;
  std::vector<CodeTime> by_function_;  // With what is inlined
  std::vector<Piece> pieces_;
  std::map<std::string, Gap> gaps_;
};

}  // namespace candor
