// Walks a stack. It takes rules, registers and memory, and opens nothing.
#pragma once

#include <vector>

#include "collector/host/code_file.h"
#include "collector/unwind/rule.h"
#include "schemas/format/stack_end.h"

namespace candor {

struct Frame {
  CodeAddress place;  // For a caller, one before the return address
  uint64_t slot = 0;  // Where the return address was on the stack; zero if it was in a register
  uint64_t word = 0;  // What that slot held
};

/// What the unwinder asks about one process's code.
class CodeMap {
 public:
  struct Site {
    CodeAddress place;
    Rule rule;
    ModuleKind kind = ModuleKind::unmapped;
    RuleOrigin origin = RuleOrigin::table;
  };

  virtual ~CodeMap() = default;
  /// The result is valid until the next call.
  virtual const Site& locate(uint64_t pc, bool is_return) = 0;
  /// The same, with the rule that the machine code implies.
  virtual const Site& read_code(CodeAddress place, bool is_return) = 0;
  /// `place` itself if it is in no known function.
  virtual CodeAddress function_start(CodeAddress place) = 0;
  virtual bool in_plt(CodeAddress place) = 0;
  /// Whether a call to `target` can have led to `pc` with no frame in between.
  virtual bool call_reaches(uint64_t target, uint64_t pc) = 0;
};

/// The state between two frames.
struct Cursor {
  Registers registers;
  bool is_return = false;       // The program counter is a return address, not an interrupted instruction.
  bool frame_pointers = false;  // Some step had no table.
  bool inferred = false;        // Some step searched the stack, or took its rule from the machine code.

  bool operator==(const Cursor&) const = default;
};

class LastWalk;

/// Appends the frame at `cursor` and its callers to `frames`, innermost first. `last_walk` only saves time.
StackEnd unwind(Cursor& cursor, CodeMap& code, StackMemory& memory, std::vector<Frame>& frames,
                LastWalk* last_walk = nullptr);

/// Appends the callers alone, until `frames` has `limit`. After `beyond_window`, `cursor` is at the
/// last frame, and this can go on from there with other memory.
StackEnd unwind_callers(Cursor& cursor, CodeMap& code, StackMemory& memory, std::vector<Frame>& frames,
                        size_t limit = kMaxStackFrames, LastWalk* last_walk = nullptr);

}  // namespace candor
