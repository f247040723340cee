// SPDX-License-Identifier: MIT
// The socket file at which clients find the host.
#pragma once

#include "base/fd.hpp"

#include <string>

namespace hetsched::serve {

/// A listening socket. Its file appears only when anyone can connect to it, and the destructor
/// removes it.
class Listener {
  public:
    explicit Listener(std::string path);
    Listener(const Listener &) = delete;
    Listener &operator=(const Listener &) = delete;
    ~Listener();

    [[nodiscard]] int fd() const { return socket_.get(); }

  private:
    [[noreturn]] void fail(const std::string &why) const;
    void remove_stale_socket() const;

    std::string path_;
    Fd socket_;
    ino_t inode_ = 0;
};

} // namespace hetsched::serve
