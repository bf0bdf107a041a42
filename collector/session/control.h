// The socket through which `collect --control` reaches a running collector. Only its owner can use it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "collector/session/event_loop.h"
#include "schemas/base/file.h"

namespace candor {

class ControlSocket {
 public:
  using Handler = std::function<std::string(std::string_view request)>;

  /// Throws where the file system has no sockets.
  ControlSocket(EventLoop& loop, const std::string& folder, Handler handler);
  ~ControlSocket();
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;

 private:
  bool answer();

  Fd folder_;
  Fd socket_;
  Handler handler_;
};

/// The reply of the collector that records into `folder`. Throws if there is none.
std::string send_control_request(const std::string& folder, std::string_view request);

}  // namespace candor
