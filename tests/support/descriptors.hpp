// SPDX-License-Identifier: MIT
// Descriptors that run out, or that block when they are closed.
#pragma once

#include "base/fd.hpp"

#include <span>

namespace hetsched::support {

/// Lowers the process's limit, and opens files until it is reached. Returns the last descriptor.
int use_up_descriptors();

/// A TCP socket on the loopback interface. While this object lives, its last close takes a minute.
class LingeringSocket {
  public:
    LingeringSocket();

    /// False if there is no loopback interface.
    explicit operator bool() const { return static_cast<bool>(sender_); }

    /// Passes it with `message`, and closes it here, so that the receiver has the last reference.
    /// From Linux 6.16, a receiver can refuse it. Throws std::system_error for any other failure.
    void send(int unix_socket, std::span<const std::byte> message);

  private:
    Fd listener_;
    Fd sender_;
};

} // namespace hetsched::support
