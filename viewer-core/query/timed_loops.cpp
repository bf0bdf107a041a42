#include "viewer-core/query/timed_loops.h"

#include <algorithm>

namespace candor {
namespace {

/// gfortran, and Clang at times, give a loop's test the last line of its body. Then its first line is better.
uint32_t first_line(const SourceFrame& test, std::span<const SourceFrame> body) {
  uint32_t first = test.line;
  size_t earlier = 0;
  size_t later = 0;
  for (const SourceFrame& frame : body) {
    if (frame.line == 0 || frame.file != test.file) continue;
    first = std::min(first, frame.line);
    earlier += frame.line < test.line;
    later += frame.line > test.line;
  }
  return later == 0 && earlier > 0 ? first : test.line;
}

}  // namespace

std::vector<TimedLoop> timed_loops(const HotCode& code) {
  std::map<uint64_t, std::set<uint64_t>> dead_ends;  // By module
  for (const Piece& piece : code.pieces())
    if (never_returns(piece.code, piece.instructions)) dead_ends[piece.code.module].insert(piece.code.start);

  std::vector<TimedLoop> rows(1);
  std::vector<uint32_t> parents(1);
  std::vector<uint32_t> row_by_location(code.location_count());
  for (const Piece& piece : code.pieces()) {
    const size_t first = rows.size();
    std::vector<uint32_t> row_by_instruction(piece.instructions.size());
    for (Loop& loop : find_loops(piece.code, piece.instructions, dead_ends[piece.code.module])) {
      for (const uint32_t at : loop.own) row_by_instruction[at] = rows.size();
      parents.push_back(loop.parent == kNoLoop ? 0 : first + loop.parent);
      rows.push_back({&piece, std::move(loop), parents.back()});
    }
    for (const auto& [location, instruction] : piece.sampled)
      row_by_location[location] = row_by_instruction[instruction];
  }
  const std::vector<CodeTime> times = code.times(row_by_location, parents);
  for (size_t row = 0; row < rows.size(); ++row) rows[row].time = times[row];
  return rows;
}

// The test may be in a function such as an iterator's `operator!=`, so this goes outwards until most of the
// loop is in the same inlined call.
SourceFrame place_of(const HotCode& code, const TimedLoop& timed) {
  const auto outermost_first = [&](uint32_t at) {
    std::vector<SourceFrame> frames = code.shown_frames(*timed.piece, timed.piece->instructions[at].address);
    std::ranges::reverse(frames);
    return frames;
  };
  const std::vector<SourceFrame> test = outermost_first(timed.loop.test);
  // For each instruction, the frames that are in the same calls as the test's.
  std::vector<std::vector<SourceFrame>> shared{test};
  for (const uint32_t at : timed.loop.own) {
    if (at == timed.loop.test) continue;
    std::vector<SourceFrame> frames = outermost_first(at);
    const auto difference =
        std::ranges::mismatch(test, frames, {}, &SourceFrame::function, &SourceFrame::function);
    frames.erase(difference.in2, frames.end());
    shared.push_back(std::move(frames));
  }
  std::ranges::sort(shared, {}, [](const std::vector<SourceFrame>& frames) { return frames.size(); });
  const size_t level = std::max<size_t>(shared[shared.size() / 4].size(), 1) - 1;

  std::vector<SourceFrame> body;
  for (const std::vector<SourceFrame>& frames : shared)
    if (level < frames.size()) body.push_back(frames[level]);
  SourceFrame place = test[level];
  place.line = first_line(place, body);
  return place;
}

}  // namespace candor
