// The loops of the code that was read, each with its time and its place in the source.
#pragma once

#include <vector>

#include "viewer-core/query/hot_code.h"
#include "viewer-core/query/loops.h"

namespace candor {

struct TimedLoop {
  const Piece* piece = nullptr;
  Loop loop;
  uint32_t parent = 0;
  CodeTime time;

  /// Of its test
  uint64_t address() const { return piece->instructions[loop.test].address; }
};

/// They count from 1, and each comes after its parent.
std::vector<TimedLoop> timed_loops(const HotCode& code);

/// The function, file and line by which a person would know the loop.
SourceFrame place_of(const HotCode& code, const TimedLoop& loop);

}  // namespace candor
