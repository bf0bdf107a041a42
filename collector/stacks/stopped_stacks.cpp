#include "collector/stacks/stopped_stacks.h"

namespace candor {

// A path and an address do not prove that a mapping is the same, so all are read again this often.
constexpr Nanos kMappingsTrusted = 500 * kMillisecond;

StackEnd StillStacks::read(Task& task, Cursor& cursor, std::vector<Frame>& frames) {
  Process& process = *task.process;
  std::swap(looks_[0], looks_[1]);
  looks_[0].look(task.id.tid, std::exchange(last_thread_, task.id.tid) == task.id.tid ? &looks_[1] : nullptr);
  const Cursor start = cursor;
  const auto walk = [&] {
    ProcessCode code(process.space, rules_, now());
    StackMemory memory(looks_[0]);
    frames.clear();
    return unwind(cursor = start, code, memory, frames);
  };
  StackEnd end = walk();
  if (confirm_mappings_ && (!process.space.confirm_used(task.id.tid) || end == StackEnd::unmapped_code ||
                            now() - process.mappings_read > kMappingsTrusted)) {
    table_.resynchronize(task, 0);
    end = walk();
  }
  return end == StackEnd::exact && cursor.scanned ? StackEnd::recovered : end;
}

}  // namespace candor
