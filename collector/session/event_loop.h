// Boost.Asio, behind an interface that keeps its slow headers in one file.
#pragma once

#include <functional>
#include <memory>

#include "schemas/base/clock.h"

namespace candor {

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  /// Calls `ready` whenever `descriptor` becomes readable, for as long as it returns true and the
  /// descriptor has not hung up.
  void watch(int descriptor, std::function<bool()> ready);
  void after(Nanos delay, std::function<void()> action);
  /// Calls `action` now and then again and again, each time after the delay that it returned.
  void repeat(std::function<Nanos()> action);

  void run();
  void stop();

 private:
  struct Asio;
  std::unique_ptr<Asio> asio_;
};

}  // namespace candor
