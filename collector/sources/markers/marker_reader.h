// The collector's end of the memory that candor/markers.h writes to. The target can put anything there, so
// each event is copied out before it is checked, and our own place in each lane is kept here.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "schemas/base/clock.h"
#include "schemas/base/file.h"

struct candor_cell;
struct candor_memory;

namespace candor {

struct MarkerEvent {
  enum class Kind : uint8_t { begin = 1, end, mark, counter, pause, resume };

  Kind kind = Kind::mark;
  uint32_t pid = 0;
  uint32_t tid = 0;
  Nanos time = 0;
  double value = 0;
  std::string name;
};

/// Whether an executable mapping is the sign that a process leaves when it cannot open the memory.
bool is_sign_of_lost_markers(std::string_view path, uint64_t size);

class MarkerReader {
 public:
  MarkerReader();
  MarkerReader(const MarkerReader&) = delete;
  MarkerReader& operator=(const MarkerReader&) = delete;

  /// Puts the memory's path into the environment, for the target to inherit. It gets no descriptor.
  void publish() const;

  /// Passes on the events up to `time`, in order of time.
  void read_until(Nanos time, const std::function<void(const MarkerEvent&)>& visit);
  /// From now on, an event that a writer has begun and not sealed is not waited for.
  void stop_waiting() { patience_ = 0; }
  /// Events dropped or unreadable since the last call.
  uint64_t take_dropped();

  /// A process that opened the memory and could not map it, or 0.
  uint32_t failed_pid() const;

 private:
  struct Unmap {
    void operator()(char* address) const;
  };
  using Window = std::unique_ptr<char, Unmap>;

  struct Lane {
    Window window;  // It moves along with `position`, since our address space may be limited too.
    size_t window_number = 0;
    uint64_t position = 0;
    uint64_t dropped = 0;  // As far as it has been reported
    Nanos stuck_since = 0;
    bool skipping = false;
    bool has_next = false;
    MarkerEvent next;
  };

  Window map_first_window() const;
  const candor_cell* next_cell(size_t index);
  void fetch(size_t index);
  bool try_read(size_t index, uint64_t head);

  Fd file_;
  Window first_window_;
  candor_memory* memory_ = nullptr;  // In the first window, so not for reaching the cells
  std::array<Lane, 8> lanes_;
  Nanos created_ = now();
  Nanos checked_at_ = 0;  // No event is later than the clock was then.
  Nanos patience_ = kSecond;
  uint64_t unreadable_ = 0;
};

}  // namespace candor
