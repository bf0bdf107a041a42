#include "collector/session/event_loop.h"

#include <fcntl.h>
#include <poll.h>

#include <utility>  // Boost 1.74 uses std::exchange without it.

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>

namespace candor {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

struct Watch {
  asio::posix::stream_descriptor descriptor;
  std::function<bool()> ready;
};

struct Repetition {
  asio::steady_timer timer;
  std::function<Nanos()> action;
};

/// Such a descriptor is ready for ever, as a perf event is once its process has gone.
bool hung_up(int descriptor) {
  pollfd state{descriptor, 0, 0};
  return poll(&state, 1, 0) > 0;
}

void wait_for(const std::shared_ptr<Watch>& watch) {
  watch->descriptor.async_wait(asio::posix::descriptor_base::wait_read, [watch](error_code error) {
    const bool last = hung_up(watch->descriptor.native_handle());
    if (!error && watch->ready() && !last) wait_for(watch);
  });
}

void wait_for(const std::shared_ptr<Repetition>& repetition, Nanos delay) {
  repetition->timer.expires_after(std::chrono::nanoseconds(delay));
  repetition->timer.async_wait([repetition](error_code error) {
    if (!error) wait_for(repetition, repetition->action());
  });
}

}  // namespace

struct EventLoop::Asio {
  asio::io_context context{1};
};

EventLoop::EventLoop() : asio_(std::make_unique<Asio>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::watch(int descriptor, std::function<bool()> ready) {
  wait_for(std::make_shared<Watch>(
      Watch{{asio_->context, fcntl(descriptor, F_DUPFD_CLOEXEC, 0)}, std::move(ready)}));
}

void EventLoop::after(Nanos delay, std::function<void()> action) {
  auto timer = std::make_shared<asio::steady_timer>(asio_->context, std::chrono::nanoseconds(delay));
  timer->async_wait([timer, action = std::move(action)](error_code error) {
    if (!error) action();
  });
}

void EventLoop::repeat(std::function<Nanos()> action) {
  wait_for(std::make_shared<Repetition>(Repetition{asio::steady_timer(asio_->context), std::move(action)}),
           0);
}

void EventLoop::run() { asio_->context.run(); }
void EventLoop::stop() { asio_->context.stop(); }

}  // namespace candor
