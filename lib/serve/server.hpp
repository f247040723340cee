// SPDX-License-Identifier: MIT
// The user-space host: the scheduling policy, served over Unix sockets.
#pragma once

#include <linux/hetsched.h>

#include <functional>
#include <memory>
#include <string>

namespace hetsched::serve {

/// The user-space host. Set it up, then call run() from one thread. Only adopt() and stop() may be
/// called from others. The destructor closes every connection and removes the socket; run() must
/// have returned. Failures are thrown as std::runtime_error, with the cause and the remedy.
class Server {
  public:
    Server();
    Server(const Server &) = delete;
    Server &operator=(const Server &) = delete;
    ~Server();

    /// As HETSCHED_UNIT_ADD: 0 or a negative errno.
    int add_unit(hetsched_unit unit);

    /// As HETSCHED_RULE_SET.
    int set_rule(const hetsched_rule &rule);

    /// As HETSCHED_INFO.
    hetsched_info limits();

    /// For tests: as hs_inject_fault(). Call it from run()'s `on_wake`.
    int inject_fault();

    /// Lets every local user connect at `path`. Replaces a socket that a dead host left, but
    /// neither a live host's nor any other file.
    void listen(const std::string &path);

    /// Takes over one end of a SOCK_SEQPACKET pair, as a client's connection.
    void adopt(int fd);

    /// Serves until stop().
    /// It calls `on_wake` after each sleep, before it uses any descriptor.
    void run(const std::function<void()> &on_wake = [] {});

    /// Safe in a signal handler.
    void stop() noexcept;

  private:
    class Loop;
    std::unique_ptr<Loop> loop_;
};

} // namespace hetsched::serve
