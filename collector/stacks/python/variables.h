// Finds the evaluator's own variables in a sample. They are of the sample's instant, so they say which
// function it was running, and at which line, however short the call.
//
// The compiler decides where the variables live, and nothing records that. So they are known by their values:
//
//   next_instr   points into bytecode. In a register it is current. On the stack it may be an old copy, and
//   then
//                the variable itself is the word that changes most often.
//   first_instr  in 3.11, points to the start of the bytecode, also while `next_instr` is put aside for a
//   call. co           before 3.11, is the address of the code object. It tells apart functions that share
//   their bytecode. frame        from 3.11, is an address at which the reads have seen the function.
#pragma once

#include <unordered_set>

#include "collector/stacks/python/evaluator_frames.h"
#include "collector/stacks/python/known_callers.h"

namespace candor::python {

struct Running {
  CodePointer code;
  std::optional<uint64_t> frame;
  uint32_t line = 0;  // Zero if unknown
};

/// It learns from each sample of one process.
class Variables {
 public:
  Variables(const Layout& layout, CodeObjects& codes, const KnownCallers& callers)
      : layout_(layout), codes_(codes), callers_(callers) {}

  /// `time` is that of the sample.
  std::optional<Running> find_running(const Look& look, const EvaluatorFrame& frame, Nanos time);
  size_t memory() const;

 private:
  /// For each word, how often something was true of it.
  struct Tally {
    std::array<uint32_t, kMaxWords> counts{};
    uint32_t samples = 0;

    void begin_sample();
    size_t leader(size_t words = kMaxWords) const;
    /// Counts `words`, and returns the value of those among them that are near the leader, if they have only
    /// one.
    std::optional<uint64_t> count_and_choose(std::span<const size_t> words, const EvaluatorFrame& frame);
    bool is_usual(size_t word, double share) const { return counts[word] >= share * samples; }
  };
  /// A frame, with the code that each of its words points into.
  struct Pointers {
    const EvaluatorFrame& frame;
    std::vector<CodePointer> codes;

    bool is_start(size_t word) const {
      return codes[word] && frame.words[word] == codes[word]->bytecode.start;
    }
    bool is_instruction(size_t word) const { return codes[word] && !is_start(word); }
  };

  Pointers follow(const Look& look, const EvaluatorFrame& frame);
  void read_unknown_code(const Look& look, const EvaluatorFrame& frame);
  void count_changes(const Pointers& pointers);
  void count_starts(const Pointers& pointers, const CodePointer& in_registers);
  CodePointer owner_of(const Look& look, uint64_t bytecode, const EvaluatorFrame& frame);
  CodePointer code_in_registers(const Pointers& pointers) const;
  CodePointer code_on_stack(const Pointers& pointers) const;
  std::optional<size_t> slot_of_next_instr() const;
  std::vector<uint64_t> instructions_in(const CodePointer& code, const Pointers& pointers);
  uint32_t line_before(const Code& code, uint64_t next_instr, bool may_be_between);
  std::optional<uint64_t> frame_of(const CodePointer& code, const EvaluatorFrame& frame);

  const Layout& layout_;
  CodeObjects& codes_;
  const KnownCallers& callers_;
  Tally changes_;  // It pointed to another instruction than the time before.
  std::array<uint64_t, kMaxWords> last_instructions_{};
  Tally starts_;
  Tally objects_;
  Tally frames_;
  std::unordered_map<uint64_t, Tally> by_call_site_;  // It pointed into the running function.
  std::unordered_set<uint64_t> lines_that_ran_;
};

}  // namespace candor::python
