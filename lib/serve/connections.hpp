// SPDX-License-Identifier: MIT
// The host's connections: whom it admits, and when they end.
#pragma once

#include "serve/client.hpp"
#include "serve/poller.hpp"

#include <deque>
#include <unordered_map>
#include <unordered_set>

namespace hetsched::serve {

/// Every descriptor that a client makes the host keep is charged to its user: a socket for each
/// connection, and a pidfd for each process. A few more are reserved for administrators.
class Connections {
  public:
    Connections(HostState &host, Poller &poller) : host_(host), poller_(poller) {}

    /// Divides the descriptors that are free now, and lowers the limit of tasks to match.
    void plan_descriptors();

    /// Admits or refuses one connection. Returns 0, or accept()'s negative errno.
    int accept(int listener);
    /// Admits a connection from the host's own process, which no quota applies to.
    void adopt(Fd socket);

    /// Handles an event of a client's socket, and returns that client's deadline.
    std::uint64_t serve(int fd, unsigned events);
    /// Ends the tasks of a process that has exited, whoever has its sockets now.
    void drop_if_exited(pid_t pid);
    /// Ends the waits that are due, and returns the next deadline.
    std::uint64_t check_deadlines();
    /// Closes the sockets of former clients once their descriptors are no longer in flight.
    void close_ended();

    [[nodiscard]] bool has_ended() const { return !ended_.empty(); }

  private:
    using Charge = DescriptorQuota::Charge;

    struct Connection {
        explicit Connection(Fd fd) : socket(std::move(fd)) {}

        Socket socket;
        Charge charge;
        std::optional<Client> client;
    };
    struct ClientProcess {
        std::shared_ptr<Process> process;
        Charge charge;
        std::unordered_set<int> sockets;
    };
    struct Reserved {
        int fd;
        std::uint64_t since;
    };

    void follow_limit();
    bool check_headroom();
    std::optional<Peer> identify(const Socket &socket);
    int charge(Connection &connection, const Peer &peer, Charge &for_process);
    bool make_room_in_reserve();
    void admit(Fd socket, bool has_headroom);
    bool add(std::unique_ptr<Connection> &connection, Peer peer, Charge for_process = {});
    void drop(int fd);

    HostState &host_;
    Poller &poller_;
    std::size_t open_at_start_ = 0;
    std::size_t most_for_user_ = 0;
    std::size_t reserve_size_ = 0; ///< in connections
    std::vector<Fd> spare_;
    std::deque<Reserved> reserved_;
    std::unordered_map<pid_t, ClientProcess> processes_;
    std::unordered_map<int, std::unique_ptr<Connection>> open_;
    std::deque<std::unique_ptr<Connection>> ended_;
};

} // namespace hetsched::serve
