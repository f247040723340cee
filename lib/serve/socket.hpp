// SPDX-License-Identifier: MIT
// The host's end of a client's socket.
#pragma once

#include "base/fd.hpp"
#include "serve/quota.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <span>

namespace hetsched::serve {

/// Asks for each message's credentials, and where Linux allows it, for no descriptors. Sockets that
/// a listener accepts inherit both. False on failure.
bool set_socket_options(int socket);

/// A connection on which no call blocks, whatever the client does. A client can send a descriptor
/// whose last close blocks, such as that of a lingering TCP socket, and Linux before 6.16 cannot
/// refuse it. So such a message is never received, and the socket is closed by another thread.
class Socket {
  public:
    explicit Socket(Fd fd);
    Socket(const Socket &) = delete;
    Socket &operator=(const Socket &) = delete;
    ~Socket();

    [[nodiscard]] int fd() const { return fd_.get(); }

    /// Returns the message's length; -EAGAIN if there is none; or another negative errno if the
    /// connection is over.
    ssize_t receive(std::span<iovec> parts, ucred &sender);
    [[nodiscard]] bool has_message() const;

    bool send(std::span<iovec> parts, std::span<const int> fds = {});
    /// Keeps `charge` until the client has read what was sent so far.
    void charge_until_read(DescriptorQuota::Charge charge) { in_flight_ = std::move(charge); }
    /// Whether descriptors that were sent are still unread. Closing this end does not free them.
    bool has_descriptors_in_flight();

    /// Whether the client has closed its end.
    [[nodiscard]] bool hung_up() const;
    void shut_down();

  private:
    ssize_t read(std::span<iovec> parts, ucred &sender, int flags) const;
    bool discard_messages();

    Fd fd_;
    bool takes_descriptors_ = true;
    DescriptorQuota::Charge in_flight_;
};

} // namespace hetsched::serve
