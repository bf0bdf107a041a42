// The collector's end of the memory that candor/markers.h writes to. The target can put anything there, so
// each event is copied out before it is checked, and our own place in each lane is kept here.
//
// A lane is a ring of cells. A writer reserves cells by moving `head`, fills them, and last seals the first
// with a number that depends on its position. An event is one cell, and its name fills those after it. We
// read at `position`, and publish that as `tail`, which the writers do not pass. Each lane's next event is
// read ahead, and the earliest of those is passed on.
//
// A writer that finds its lane full only counts the event in `dropped`. A lane stays full until we read on,
// so the drop belongs just before the `head` that we see with the new count. There we pass on a gap.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "collector/sources/marker_source.h"
#include "schemas/base/file.h"

struct candor_cell;
struct candor_memory;

namespace candor {

class MarkerReader final : public MarkerSource {
 public:
  MarkerReader();
  MarkerReader(const MarkerReader&) = delete;
  MarkerReader& operator=(const MarkerReader&) = delete;

  /// Puts the memory's path into the environment, for the target to inherit. It gets no descriptor.
  void publish() const;

  void read_until(Nanos time, const std::function<void(const MarkerEvent&)>& visit) override;
  void stop_waiting() override { seal_timeout_ = 0; }
  uint64_t take_dropped() override;
  uint32_t failed_pid() const override;

 private:
  struct Unmap {
    void operator()(char* address) const;
  };
  using Window = std::unique_ptr<char, Unmap>;

  /// Positions between whose events others were dropped. Its begins and ends cannot be paired.
  struct Gap {
    uint64_t start = 0;
    uint64_t end = 0;
    bool announced = false;
  };

  struct Lane {
    Window window;  // It moves along with `position`, since our address space may be limited too.
    size_t window_number = 0;
    uint64_t position = 0;
    uint64_t dropped = 0;          // As far as it has been reported
    uint64_t dropped_in_gaps = 0;  // As far as `gaps` covers it
    std::deque<Gap> gaps;          // They do not overlap, so the size of a lane bounds their number.
    Nanos unsealed_since = 0;      // When the cell at `position` was first found unsealed
    bool skipping = false;         // Searching for the next sealed event
    bool has_next = false;
    MarkerEvent next;
  };

  Window map_first_window() const;
  const candor_cell* next_cell(size_t index);
  Lane* earliest_lane(Nanos until);
  void read_ahead(size_t index);
  bool give_up_on_cell(Lane& lane);
  static void add_gap(Lane& lane, uint64_t head);
  static bool announce_gap(Lane& lane);
  bool try_read(size_t index, uint64_t head);

  Fd file_;
  Window first_window_;
  candor_memory* memory_ = nullptr;  // In the first window, so not for reaching the cells
  std::array<Lane, 8> lanes_;
  Nanos created_ = now();
  Nanos checked_at_ = 0;  // No event is later than the clock was then.
  Nanos seal_timeout_ = kSecond;
  uint64_t unusable_ = 0;  // Events that were unreadable, or inside a gap
};

}  // namespace candor
