// Requests and replies are single datagrams, so a client that stalls holds nothing.
#include "collector/session/control.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "schemas/base/error.h"
#include "schemas/format/layout.h"

namespace candor {
namespace {

constexpr size_t kMaxMessageBytes = 512;
constexpr timeval kReplyTimeout{10, 0};

/// Through the folder's descriptor, since a socket's path can have only 107 bytes.
sockaddr_un address_in(const Fd& folder) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(static_cast<char*>(address.sun_path), "/proc/self/fd/{}/{}", folder.get(), layout::kControl);
  return address;
}

/// With SO_PASSCRED the receiver learns who sent each datagram, and a client gets an address for the reply.
Fd datagram_socket(int flags) {
  Fd result(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | flags, 0));
  const int on = 1;
  setsockopt(result.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
  return result;
}

}  // namespace

ControlSocket::ControlSocket(EventLoop& loop, const std::string& folder, Handler handler)
    : folder_(Fd::open(folder, O_PATH)),
      socket_(datagram_socket(SOCK_NONBLOCK)),
      handler_(std::move(handler)) {
  const sockaddr_un address = address_in(folder_);
  if (fchmod(socket_.get(), 0600) != 0 ||
      bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw_system_error("--control will not work, since its socket cannot be created");
  loop.watch(socket_.get(), [this] {
    while (answer()) continue;
    return true;
  });
}

ControlSocket::~ControlSocket() { unlinkat(folder_.get(), layout::kControl, 0); }

bool ControlSocket::answer() {
  char request[kMaxMessageBytes];
  iovec body{request, sizeof request};
  sockaddr_un client{};
  alignas(cmsghdr) char credentials[CMSG_SPACE(sizeof(ucred))] = {};
  msghdr message{.msg_name = &client, .msg_namelen = sizeof client, .msg_iov = &body, .msg_iovlen = 1};
  message.msg_control = credentials;
  message.msg_controllen = sizeof credentials;
  const ssize_t size = recvmsg(socket_.get(), &message, 0);
  if (size < 0) return false;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (!header || header->cmsg_type != SCM_CREDENTIALS) return true;
  ucred sender{};
  std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
  if (sender.uid != geteuid() && sender.uid != 0) return true;
  const std::string reply = handler_({request, static_cast<size_t>(size)});
  sendto(socket_.get(), reply.data(), reply.size(), 0, reinterpret_cast<sockaddr*>(&client),
         message.msg_namelen);
  return true;
}

std::string send_control_request(const std::string& folder, std::string_view request) {
  const Fd place = Fd::open(folder, O_PATH);
  const sockaddr_un address = address_in(place);
  const Fd client = datagram_socket(0);
  if (client.get() < 0) throw_system_error("cannot make a socket");
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(client.get(), SOL_SOCKET, option, &kReplyTimeout, sizeof kReplyTimeout);
  if (connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno == EACCES) throw Error(fmt::format("the recording in '{}' belongs to another user", folder));
    throw Error(fmt::format("no collect on this machine is recording into '{}'", folder));
  }
  std::string reply(kMaxMessageBytes, '\0');
  const ssize_t size = send(client.get(), request.data(), request.size(), 0) < 0
                           ? -1
                           : recv(client.get(), reply.data(), reply.size(), 0);
  if (size < 0) throw Error(fmt::format("the collect that records into '{}' does not answer", folder));
  reply.resize(size);
  return reply;
}

}  // namespace candor
